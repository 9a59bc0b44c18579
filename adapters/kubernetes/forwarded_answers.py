"""A cluster's answer to a user's request, made safe to pass on."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus

import aiohttp
from aiohttp.http import StreamWriter

from adapters.agent_program.pipes import Pipe
from adapters.kubernetes.answers import read_up_to
from adapters.kubernetes.failures import (
    NETWORK_ERRORS,
    Failure,
    KubeError,
    from_http_code,
    from_network,
    not_kubernetes,
)
from adapters.system.inbox import Inbox
from entities.base import json_object
from entities.clusters.kubeconfig import ClusterAccess
from entities.proxy.headers import Headers, for_client, redirect_within, switching_to
from entities.proxy.request import KubeRequest

_MAX_ERROR_BYTES = 2**16


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Headers
    read: Callable[[], Awaitable[bytes]]
    """The next part of the body; empty at its end. Raises `KubeError` if it is cut short."""
    pipe: Pipe | None = None
    """In place of the body, once the cluster has switched protocols."""


async def checked_answer(
    request: KubeRequest,
    response: aiohttp.ClientResponse,
    access: ClusterAccess,
    secrets: list[str],
) -> Answer:
    status = response.status
    given = [(k.decode("latin-1").lower(), v.decode("latin-1")) for k, v in response.raw_headers]
    headers, read = for_client(given), partial(_read, response, access)
    if status == HTTPStatus.SWITCHING_PROTOCOLS:
        if not (request.upgrade and response.connection):
            raise not_kubernetes("switched protocols in a way that was not asked for")
        pipe = _Upgraded(response.connection)
        return Answer(status, headers + switching_to(request.upgrade), read, pipe)
    if not 200 <= status < 600:
        raise not_kubernetes(f"answered HTTP {status}")
    if 300 <= status < 400 and (location := response.headers.get("Location")):
        if (within := redirect_within(request, access.server, location)) is None:
            raise KubeError(Failure.PROTOCOL, "it redirected elsewhere, which is not passed on")
        headers.append(("location", within))
    # The API server sets this on every answer, those of workloads too.
    is_api_servers = "Audit-Id" in response.headers
    if status == HTTPStatus.UNAUTHORIZED and not (request.reaches_workload and is_api_servers):
        # kubectl would blame the user's own credential.
        raise from_http_code(status, is_api_server=True)
    if status < 400 or is_api_servers or request.method == "HEAD":
        return Answer(status, headers, read)
    parts = [b"", await _checked_error(request, response, secrets)]

    async def read_again() -> bytes:
        return parts.pop()

    return Answer(status, headers, read_again)


async def _checked_error(
    request: KubeRequest, response: aiohttp.ClientResponse, secrets: list[str]
) -> bytes:
    """The error page of something in front of the API server may quote the request's headers."""
    body = bytes(await read_up_to(response, _MAX_ERROR_BYTES))
    is_status = body.startswith(b"k8s\0") or (json_object(body) or {}).get("kind") == "Status"
    # A kubelet's refusal of an upgrade, such as "container not found", arrives as it wrote it.
    is_kubelets = request.upgrade and response.content_type == "text/plain"
    is_legible = len(body) < _MAX_ERROR_BYTES and "Content-Encoding" not in response.headers
    quotes_secret = any(each.encode() in body for each in secrets)
    if (is_status or is_kubelets) and is_legible and not quotes_secret:
        return body
    raise from_http_code(response.status, is_api_server=False)


async def _read(response: aiohttp.ClientResponse, access: ClusterAccess) -> bytes:
    try:
        return await response.content.readany()
    except NETWORK_ERRORS as error:
        raise from_network(error, access) from None


class _Upgraded:
    """A `Pipe`. aiohttp hands it the bytes in place of its WebSocket parser."""

    def __init__(self, connection: aiohttp.connector.Connection) -> None:
        protocol = connection.protocol
        assert protocol is not None
        self.close = connection.close
        self._inbox, self._writer = Inbox(protocol), StreamWriter(protocol, protocol._loop)
        self.read, self.feed_eof = self._inbox.read, self._inbox.end
        protocol.set_parser(self, None)
        if not protocol.connected:
            self._inbox.end()

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        self._inbox.add(data)
        return False, b""

    async def write(self, data: bytes) -> None:
        with suppress(OSError, RuntimeError):
            await self._writer.write(data)
