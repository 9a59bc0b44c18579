"""Calls to one member of etcd. They raise only `EtcdError`."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from adapters.etcd.answers import EtcdError, EtcdMember, EtcdStatus, EtcdTimeout
from adapters.etcd.wire import MESSAGES
from entities.built_clusters.pki import KeyPair
from entities.timing import TIMING

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.default_authority", "localhost"),
    # Otherwise the window grows, and a snapshot that is stored slowly piles up in memory.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 * 2**20),
)
_MAX_DETAIL_LENGTH = 300


class EtcdClient:
    def __init__(self, target: str, tls: tuple[str, KeyPair] | None) -> None:
        """`tls` is etcd's authority and a client of it. Every member serves as `localhost`."""
        if tls is None:
            self._channel = grpc.aio.insecure_channel(target, _OPTIONS)
            return
        authority, client = tls
        pems = (each.encode() for each in (authority, client.key, client.certificate))
        options = (*_OPTIONS, ("grpc.ssl_target_name_override", "localhost"))
        credentials = grpc.ssl_channel_credentials(*pems)
        self._channel = grpc.aio.secure_channel(target, credentials, options)

    async def close(self) -> None:
        await self._channel.close(None)

    async def status(self) -> EtcdStatus:
        it = await self._call("Maintenance/Status", MESSAGES["Nothing"](), "Status")
        return EtcdStatus(
            member_id=it.header.member_id,
            leader_id=it.leader,
            version=_line(it.version),
            revision=it.header.revision,
            size_bytes=it.size,
            is_learner=it.is_learner,
            errors=tuple(map(_line, it.errors)),
        )

    async def members(self) -> list[EtcdMember]:
        found = await self._call("Cluster/MemberList", MESSAGES["Nothing"](), "Members")
        return [
            EtcdMember(each.id, each.name, tuple(each.peer_urls), each.is_learner)
            for each in found.members
        ]

    async def remove_member(self, member_id: int) -> None:
        await self._call("Cluster/MemberRemove", MESSAGES["MemberId"](id=member_id), "Nothing")

    async def move_leader(self, member_id: int) -> None:
        """Only the leader takes this call."""
        await self._call("Maintenance/MoveLeader", MESSAGES["MemberId"](id=member_id), "Nothing")

    async def get(self, key: str) -> bytes | None:
        """It is answered only by a member that has a quorum and has caught up."""
        found = await self._call("KV/Range", MESSAGES["RangeRequest"](key=key.encode()), "Range")
        return bytes(found.entries[0].value) if found.entries else None

    async def count(self, prefix: str) -> int:
        end = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        asked = MESSAGES["RangeRequest"](
            key=prefix.encode(), range_end=end.encode(), count_only=True
        )
        return int((await self._call("KV/Range", asked, "Range")).count)

    async def snapshot(self) -> AsyncGenerator[bytes]:
        """The member's whole database, and then its SHA-256."""
        method: Any = self._channel.unary_stream(
            "/etcdserverpb.Maintenance/Snapshot",
            response_deserializer=MESSAGES["SnapshotPart"].FromString,
        )
        call = method(b"")
        try:
            while True:
                with _translated():
                    async with asyncio.timeout(TIMING.etcd_silence):
                        part = await call.read()
                if part is grpc.aio.EOF:
                    return
                yield part.blob
        finally:
            call.cancel()

    async def _call(self, method: str, request: Any, answer: str) -> Any:
        call: Any = self._channel.unary_unary(
            f"/etcdserverpb.{method}", response_deserializer=MESSAGES[answer].FromString
        )
        with _translated():
            return await call(request.SerializeToString(), timeout=TIMING.etcd_call)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise EtcdError("etcd stopped sending.") from None
    except grpc.aio.AioRpcError as error:
        details = error.details() or ""
        if details.startswith("etcdserver:"):
            kind = EtcdTimeout if "timed out" in details else EtcdError
            raise kind(f"etcd refused: {_line(details)}.") from None
        if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
            raise EtcdTimeout("etcd did not answer in time; it may have no quorum.") from None
        # gRPC's own words name the server's paths.
        is_tls = "handshake" in details.lower()
        cause = "the TLS handshake failed" if is_tls else error.code().name
        raise EtcdError(f"etcd cannot be reached ({cause}).") from None


def _line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:_MAX_DETAIL_LENGTH])
