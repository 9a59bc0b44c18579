"""Passing users' requests to clusters as they are, over connections that are kept open."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from adapters.kubernetes.client import KubeClient, new_session
from adapters.kubernetes.credentials import request_headers, sent_secrets, tls_context
from adapters.kubernetes.failures import NETWORK_ERRORS, from_network
from adapters.kubernetes.forwarded_answers import Answer, checked_answer
from adapters.system.memory_transport import connect_in_memory
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from entities.proxy.headers import Headers, switching_to
from entities.proxy.request import KubeRequest

ANSWER_SECONDS = 120
"""For the head of an answer that is no stream. An API server gives up after 60."""
_CHECK_SECONDS = 10
_READ_BUFFER = 2**16
_LONGEST_HEADER = 2**16
_NOT_ADDED = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")

Body = bytes | AsyncIterable[bytes] | None


@dataclass(frozen=True, repr=False)
class Outgoing:
    request: KubeRequest
    headers: Headers
    body: Body


class Sessions:
    """Shared by all clusters. aiohttp keeps connections apart by address and TLS context."""

    def __init__(self) -> None:
        self._open: dict[tuple[EgressPolicy, bool], aiohttp.ClientSession] = {}

    def of(self, access: ClusterAccess, policy: EgressPolicy) -> aiohttp.ClientSession:
        key = access.egress(policy), bool(access.proxy_url)
        if key not in self._open:
            self._open[key] = new_session(access, key[0], limit=0)
        return self._open[key]

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._open.values()))


class Forwarder(KubeClient):
    """For one cluster and one set of its credentials. It is neither entered nor closed."""

    def __init__(self, access: ClusterAccess, policy: EgressPolicy, sessions: Sessions) -> None:
        super().__init__(access, policy, request_timeout=_CHECK_SECONDS)
        self._tls, self._session = tls_context(access), sessions.of(access, policy)

    @asynccontextmanager
    async def forward(
        self,
        outgoing: Outgoing,
        access: ClusterAccess,
        to_agent: Callable[[], asyncio.Protocol],
    ) -> AsyncIterator[Answer]:
        """`access` is this cluster's, with the caller's impersonation. Redirects are not followed.

        Leaving the block closes the connection, unless the answer was read to its end.
        """
        # With an empty name, the API server would act as the stored credential.
        assert access.impersonate
        request = outgoing.request
        own = [each for each in request_headers(access) if each[0] != "User-Agent"]
        upgrade = switching_to(request.upgrade) if request.upgrade else []
        url = URL(
            access.server + request.path + (request.query and f"?{request.query}"), encoded=True
        )
        async with AsyncExitStack() as stack:
            session = self._session
            if access.is_relay:
                url = url.with_scheme("http")
                session = await stack.enter_async_context(
                    aiohttp.ClientSession(
                        connector=_MemoryConnector(to_agent), cookie_jar=aiohttp.DummyCookieJar()
                    )
                )
            elif request.upgrade:
                # Even after a refusal, this connection may lead straight to a kubelet or a pod.
                session = await stack.enter_async_context(new_session(access, self._policy))
            try:
                async with asyncio.timeout(None if request.is_stream else ANSWER_SECONDS):
                    response = await self._send(
                        session,
                        request.method,
                        url,
                        data=outgoing.body,
                        headers=[*outgoing.headers, *upgrade, *own],
                        skip_auto_headers=_NOT_ADDED,
                        auto_decompress=False,
                        read_bufsize=_READ_BUFFER,
                        max_field_size=_LONGEST_HEADER,
                    )
                    stack.callback(response.close)
                    answer = await checked_answer(request, response, access, sent_secrets(access))
            except NETWORK_ERRORS as error:
                raise from_network(error, access) from None
            yield answer


class _MemoryConnector(aiohttp.BaseConnector):
    def __init__(self, peer: Callable[[], asyncio.Protocol]) -> None:
        super().__init__(force_close=True)
        self._peer = peer

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        handler = self._factory()
        connect_in_memory(handler, self._peer())
        return handler
