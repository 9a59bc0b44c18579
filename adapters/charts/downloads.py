"""GET requests under the egress policy, with bounded answers and no stray credentials."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from adapters.charts import limits
from adapters.charts.failures import NETWORK_ERRORS, from_network, from_proxy, from_status
from adapters.charts.logins import Authorization
from adapters.charts.proxies import check_target, proxy_for
from adapters.guarded_http import guarded_session
from entities.charts.chart import ChartError
from entities.egress import EgressPolicy
from entities.timing import TIMING

_REDIRECTS = (301, 302, 303, 307, 308)


@dataclass(frozen=True)
class Answer:
    response: aiohttp.ClientResponse
    url: URL
    """Where the redirects ended."""
    what: str
    """What was asked for, as messages call it."""

    def require_success(self, *, has_credentials: bool) -> None:
        if self.response.status != 200:
            sent = has_credentials and "Authorization" in self.response.request_info.headers
            raise from_status(self.response.status, self.url, self.what, sent_credentials=sent)

    async def chunks(self, limit: int) -> AsyncIterator[bytes]:
        size = 0
        while chunk := await self._next_chunk():
            size += len(chunk)
            if size > limit:
                raise ChartError(
                    f"{self.what} from {self.url.host_port_subcomponent} is larger than the limit "
                    f"of {limit // limits.MIB} MiB; publish a smaller one"
                )
            yield chunk

    async def read(self, limit: int) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(limit)])

    async def _next_chunk(self) -> bytes:
        try:
            return await self.response.content.read(256 * 1024)
        except NETWORK_ERRORS as error:
            raise from_network(error, self.url) from None


@dataclass(frozen=True)
class Downloads:
    direct: aiohttp.ClientSession
    proxied: aiohttp.ClientSession
    """For calls to the operator's proxies, which are exempt from the egress policy."""
    tls: ssl.SSLContext
    policy: EgressPolicy
    checked_hosts: set[str | None] = field(default_factory=set)

    @asynccontextmanager
    async def get(
        self,
        url: URL,
        what: str,
        authorization: Authorization | None,
        headers: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Answer]:
        """The answer, of any status, after redirects."""
        may_follow = authorization is not None and authorization.is_for(url)
        for _ in range(limits.REDIRECTS + 1):
            login = authorization if authorization and authorization.is_for(url) else None
            response = await self._send(url, login, dict(headers or {}))
            may_follow = may_follow and bool(authorization and authorization.may_follow_to(url))
            # Only when it is asked for: storage refuses a login beside a signed URL.
            if response.status in (401, 403) and may_follow and not login:
                response.close()
                response = await self._send(url, authorization, dict(headers or {}))
            async with response:
                if response.status not in _REDIRECTS or "Location" not in response.headers:
                    yield Answer(response, url, what)
                    return
                url = linked(url, response.headers["Location"])
        raise ChartError(
            f"the request for {what} was redirected more than {limits.REDIRECTS} times; check the "
            "repository's URL"
        )

    async def _send(
        self, url: URL, authorization: Authorization | None, headers: dict[str, str]
    ) -> aiohttp.ClientResponse:
        if authorization:
            headers["Authorization"] = authorization.header
            url = url.with_user(None)
        if (proxy := proxy_for(url)) and url.raw_host not in self.checked_hosts:
            await check_target(url, self.policy)
            self.checked_hosts.add(url.raw_host)
        try:
            return await (self.proxied if proxy else self.direct).get(
                url,
                headers=headers,
                proxy=proxy,
                ssl=self.tls,
                allow_redirects=False,
                # Some servers label a `.tgz` as gzip-encoded, yet its digest covers it as it is.
                auto_decompress="Accept-Encoding" in headers,
            )
        except NETWORK_ERRORS as error:
            raise (proxy and from_proxy(error, url, proxy)) or from_network(error, url) from None


@asynccontextmanager
async def open_downloads(policy: EgressPolicy, tls: ssl.SSLContext) -> AsyncIterator[Downloads]:
    options: dict[str, Any] = {
        "headers": {"User-Agent": "fleetgraph", "Accept-Encoding": "identity"},
        "timeout": aiohttp.ClientTimeout(
            connect=limits.CONNECT_SECONDS, sock_read=TIMING.chart_silence_timeout
        ),
    }
    async with (
        guarded_session(policy, **options) as direct,
        aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar(), **options) as proxied,
    ):
        yield Downloads(direct, proxied, tls, policy)


def linked(base: URL, reference: str) -> URL:
    """Where a server's link leads. Its escapes are kept, since a signature may cover them."""
    try:
        escaped = quote(reference, safe="%/:?#[]@!$&'()*+,;=", errors="surrogateescape")
        url = base.join(URL(escaped, encoded=True))
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    except ValueError:
        pass
    raise ChartError(
        f"{base.host_port_subcomponent} points to something that is not an http:// or https:// "
        "URL; its owner has to correct that"
    )
