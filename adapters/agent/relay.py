"""A listener that looks like an API server, and passes each request on towards one cluster.

A request names its cluster with a bearer token that only this process can make. The listener's
certificate is made at start too and is never written down, so knowing the port gives nothing to
another user of the machine or to a kubeconfig that points at it.
"""

import asyncio
import hmac
import secrets
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from urllib.parse import urlsplit

import structlog

from adapters.agent_program.messages import END, RequestHead, refusal, unreachable
from adapters.agent_program.pipes import Pipe, SocketPipe, splice
from adapters.kubernetes.credentials import load_identity, tls_context
from adapters.system.tasks import Tasks, stop
from entities.built_clusters.pki import self_signed
from entities.clusters.kubeconfig import ClusterAccess

log = structlog.get_logger()

_NAME = "relay.fleetgraph.invalid"
_HEAD_SECONDS = 60
_DIAL_SECONDS = 5
_LAST_BYTES_SECONDS = 24 * 3600
"""For a client to read the end of its answer. It may be a pager, which waits for its user."""
_FOR_USER = "+user"


@dataclass(frozen=True)
class Request:
    account: str
    cluster_id: str
    head: RequestHead
    is_users: bool


Route = Callable[[Request], Awaitable[Pipe]]
"""To a pipe that has been sent the request's head."""


class Unreachable(Exception):
    """Why a request cannot be passed on, in words for the cluster's users."""

    def answer(self) -> bytes:
        return unreachable(str(self))


class Declined(Unreachable):
    """The agent is there, but cannot take this request."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self._status = status

    def answer(self) -> bytes:
        return refusal(self._status, str(self), self._status.phrase.replace(" ", ""))


def for_user(access: ClusterAccess) -> ClusterAccess:
    """Its requests count against the users' share of a tunnel, and must impersonate somebody."""
    return access.model_copy(update={"token": f"{access.token}{_FOR_USER}"})


class Relay:
    def __init__(self, route: Route) -> None:
        self._route, self._key = route, secrets.token_bytes(32)
        self._requests = Tasks()
        self._server: asyncio.Server | None = None

    async def listen(self, host: str, port: int) -> None:
        self._identity = self_signed(_NAME)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_identity(tls, self._identity.certificate, self._identity.key)
        # One family, or a name such as localhost would get a port for each.
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._server = await asyncio.start_server(
            partial(self._accept, self._route),
            host,
            port,
            family=family,
            ssl=tls,
            backlog=1024,
            ssl_shutdown_timeout=_LAST_BYTES_SECONDS,
        )
        self._port: int = self._server.sockets[0].getsockname()[1]

    async def close(self) -> None:
        if self._server:
            self._server.close()
        await stop(*self._requests)

    def access(self, host: str, account: str, cluster_id: str) -> ClusterAccess:
        """For a client that reaches this listener at `host`."""
        return ClusterAccess(
            server=f"https://{f'[{host}]' if ':' in host else host}:{self._port}",
            certificate_authority=self._identity.certificate,
            tls_server_name=_NAME,
            token=self._token(f"{account}/{cluster_id}"),
            is_relay=True,
        )

    def _token(self, subject: str) -> str:
        return f"{subject}/{hmac.new(self._key, subject.encode(), 'sha256').hexdigest()}"

    def protocol_for(self, route: Route) -> asyncio.Protocol:
        """The relay's end of a connection within this process, for one request without TLS."""
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), partial(self._accept, route))

    def _accept(
        self, route: Route, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        request = self._requests.start(self._serve(SocketPipe(reader, writer), route))
        request.add_done_callback(lambda _: writer.close())

    async def _serve(self, client: SocketPipe, route: Route) -> None:
        try:
            async with asyncio.timeout(_HEAD_SECONDS):
                head = RequestHead.parse(await client.reader.readuntil(END))
        except (OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            return await _refuse(
                client, refusal(HTTPStatus.BAD_REQUEST, "not a request for a path")
            )
        token = head.token.removesuffix(_FOR_USER)
        subject, is_users = token.rpartition("/")[0], token != head.token
        is_valid = hmac.compare_digest(token.encode(), self._token(subject).encode())
        if not is_valid or (is_users and not _impersonates(head)):
            return await _refuse(client, refusal(HTTPStatus.UNAUTHORIZED, "Unauthorized"))
        account, _, cluster_id = subject.partition("/")
        try:
            far = await route(Request(account, cluster_id, head, is_users))
        except Unreachable as error:
            return await _refuse(client, error.answer())
        with closing(far):
            await splice(client, far)
        if not head.is_bare:
            await _discard_body(client)
        return None


def _impersonates(head: RequestHead) -> bool:
    """With an empty name, the API server would act as the agent, which is an admin."""
    users = head.values("impersonate-user")
    return len(users) == 1 and all(users)


async def _refuse(client: SocketPipe, answer: bytes) -> None:
    await client.write(answer)
    await _discard_body(client)
    client.writer.transport.abort()


async def _discard_body(client: SocketPipe) -> None:
    """Closing while it is still arriving would reset the connection and lose the answer."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DIAL_SECONDS):
            while await client.read():
                pass


async def dial_relay(access: ClusterAccess, request: Request) -> Pipe:
    """Pass a request on to another replica's relay."""
    url = urlsplit(access.server)
    try:
        async with asyncio.timeout(_DIAL_SECONDS):
            ends = await asyncio.open_connection(
                url.hostname, url.port, ssl=tls_context(access), server_hostname=_NAME
            )
    except OSError as error:
        log.warning("cannot reach a replica", address=url.netloc, cause=repr(error))
        raise Unreachable(
            "the server replica that the agent reached does not answer; if that lasts, its "
            "operator must check FLEETGRAPH_PEER_HOST and FLEETGRAPH_PEER_PORT"
        ) from None
    pipe = SocketPipe(*ends)
    token = (for_user(access) if request.is_users else access).token
    pipe.writer.write(request.head.onward(token=token or ""))
    return pipe
