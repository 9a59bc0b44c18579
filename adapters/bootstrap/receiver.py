"""Hands a snapshot to `files/receive.py`, which listens where the API server will.

Both ends show certificates of etcd's authority. Kubelets and users, who keep calling that port,
have none and do not trust it, so they get no answer that they could mistake for the API server's.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import IO, Self

import aiohttp

from adapters.bootstrap.package_files import packaged
from adapters.guarded_http import egress_refusal, guarded_session
from adapters.kubernetes import Failure, KubeError
from adapters.kubernetes.credentials import tls_context
from entities.built_clusters.pki import ClusterPki, issue_leaf
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy

_NAME = "fleetgraph-restore"
_LIFETIME = timedelta(days=1)
_CHUNK_BYTES = 2**20
_PROBE_SECONDS, _STALL_SECONDS = 5, 120
_REFUSALS = {
    422: "the snapshot arrived with a wrong digest",
    507: "the snapshot could not be stored there; the disk may be full",
}


def receiver_program() -> str:
    return packaged("receive.py")


def receiver_identity(pki: ClusterPki) -> str:
    leaf = issue_leaf(pki.etcd_ca, _NAME, _LIFETIME, names=[_NAME], is_client=False)
    return leaf.certificate + leaf.key + pki.etcd_ca.certificate


class Receiver:
    """Use it as an async context manager. Its calls raise only `KubeError`."""

    def __init__(self, endpoint: str, pki: ClusterPki, egress: EgressPolicy) -> None:
        client = issue_leaf(pki.etcd_ca, _NAME, _LIFETIME)
        access = ClusterAccess(
            server=endpoint,
            certificate_authority=pki.etcd_ca.certificate,
            client_certificate=client.certificate,
            client_key=client.key,
        )
        self._url, self._tls, self._egress = endpoint, tls_context(access), egress

    async def __aenter__(self) -> Self:
        self._session = guarded_session(self._egress)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def is_listening(self) -> bool:
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                return await self._request("GET") == 204
        except (aiohttp.ClientError, OSError) as error:
            if refusal := egress_refusal(error):
                raise KubeError(Failure.EGRESS, refusal) from None
            return False

    async def send(self, snapshot: IO[bytes]) -> None:
        size = snapshot.seek(0, os.SEEK_END)
        snapshot.seek(0)
        loop = asyncio.get_running_loop()

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await asyncio.to_thread(snapshot.read, _CHUNK_BYTES):
                stall.reschedule(loop.time() + _STALL_SECONDS)
                yield chunk

        try:
            async with asyncio.timeout(_STALL_SECONDS) as stall:
                status = await self._request("PUT", chunks(), {"Content-Length": str(size)})
        except (aiohttp.ClientError, OSError):
            message = "the connection broke while the snapshot was sent; the disk there may be full"
            raise KubeError(Failure.CONNECTION, message) from None
        if status != 204:
            refusal = _REFUSALS.get(status, f"the snapshot was refused with the status {status}")
            raise KubeError(Failure.SERVER, refusal)

    async def _request(
        self,
        method: str,
        body: AsyncIterator[bytes] | None = None,
        headers: dict[str, str] | None = None,
    ) -> int:
        async with self._session.request(
            method,
            self._url,
            data=body,
            headers=headers,
            ssl=self._tls,
            server_hostname=_NAME,
            allow_redirects=False,
            # A Service may still lead to a pod that has just ended.
            timeout=aiohttp.ClientTimeout(connect=_PROBE_SECONDS),
        ) as response:
            return response.status
