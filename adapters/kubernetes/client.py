"""Calls to one cluster. Whatever the network or the server does, they raise only `KubeError`."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Self
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from cryptography import x509
from yarl import URL

from adapters.guarded_http import guarded_session
from adapters.kubernetes import answers
from adapters.kubernetes.answers import Page, WatchEvent
from adapters.kubernetes.credentials import request_headers, sent_secrets, tls_context
from adapters.kubernetes.failures import (
    NETWORK_ERRORS,
    Failure,
    KubeError,
    from_network,
    from_status,
    not_kubernetes,
    secrets_in,
    tolerating,
)
from adapters.kubernetes.lean_tls import LeanConnector
from entities.base import Document
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy

PAGE_SIZE = 500
MAX_PAGES = 10_000
MAX_RETRIES = 10
MAX_TEXT_BYTES = 8 * 2**20
FIELD_MANAGER = "fleetgraph"
_CONNECT_SECONDS = 10
_PART_BYTES = 2**16
# Longer than a heartbeat, which would otherwise cost a handshake.
_KEEP_ALIVE_SECONDS = 20

_JSON = "application/json"
# A server that cannot leave out the rest of an object sends it whole.
_METADATA = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{_JSON}"
_METADATA_LIST = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_JSON}"

Params = Mapping[str, str | int | bool]


def segment(name: str) -> str:
    """A caller's name as one path segment."""
    if not name:
        # The path would be the whole collection's.
        raise KubeError(Failure.INVALID, "the name is empty; give the object's name")
    # The API server decodes a path before it routes it, so these are escaped twice. No object
    # can have them in its name.
    name = name.replace("%", "%25").replace("/", "%2F")
    if name in (".", ".."):
        name = name.replace(".", "%2E")
    return quote(name, safe="", errors="replace")


def new_session(
    access: ClusterAccess, policy: EgressPolicy, limit: int = 100
) -> aiohttp.ClientSession:
    """`limit` is on its connections; 0 for none."""
    connector = aiohttp.TCPConnector if access.proxy_url else LeanConnector
    return guarded_session(
        policy, partial(connector, keepalive_timeout=_KEEP_ALIVE_SECONDS, limit=limit)
    )


class KubeClient:
    """Use it as an async context manager. Paths are like `/api/v1/pods`; see `segment`."""

    def __init__(
        self,
        access: ClusterAccess,
        policy: EgressPolicy,
        *,
        request_timeout: float = 60,
        idle_timeout: float = 150,
    ) -> None:
        """A watch that brings nothing for `idle_timeout` is hung up on."""
        self._access = access
        self._policy = access.egress(policy)
        self._request_timeout = request_timeout
        self.idle_timeout = idle_timeout
        self._headers = request_headers(access)
        self._secrets = sent_secrets(access)

    async def __aenter__(self) -> Self:
        self._tls = tls_context(self._access)
        self._session = new_session(self._access, self._policy)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def certificate_end(self) -> datetime | None:
        """Of the certificate in the latest handshake. None through an agent or a proxy."""
        connector = self._session.connector
        if self._access.is_relay or not isinstance(connector, LeanConnector):
            return None
        with suppress(ValueError, x509.InvalidVersion):
            shown = x509.load_der_x509_certificate(connector.peer_certificate or b"")
            return shown.not_valid_after_utc
        return None

    def use_certificate(self, access: ClusterAccess) -> None:
        """For later requests. `access` differs only in its client certificate and key."""
        self._access, self._tls = access, tls_context(access)

    async def get(self, path: str, params: Params | None = None, accept: str = _JSON) -> Document:
        """Repeated as `Retry-After` asks, while the pauses fit into one request's timeout."""
        waited = 0.0
        for _ in range(MAX_RETRIES):
            try:
                return await self._call("GET", path, params, accept=accept)
            except KubeError as error:
                waited += error.retry_after
                if not error.retry_after or waited > self._request_timeout:
                    raise
                await asyncio.sleep(error.retry_after)
        return await self._call("GET", path, params, accept=accept)

    async def find(self, path: str) -> Document | None:
        with tolerating(Failure.NOT_FOUND):
            return await self.get(path)
        return None

    async def text(self, path: str, params: Params | None = None) -> str:
        """A plain answer such as a log, cut off after `MAX_TEXT_BYTES`."""
        async with self._request("GET", path, params, accept="*/*") as response:
            return (await answers.read_up_to(response, MAX_TEXT_BYTES)).decode(errors="replace")

    async def stream(self, path: str, params: Params, quiet: float) -> AsyncGenerator[bytes]:
        """A plain answer as it arrives, for however long. An empty part comes first, and after
        every `quiet` seconds of silence."""
        async with self._request("GET", path, params, accept="*/*", endless=True) as response:
            yield b""
            while not response.content.at_eof():
                part = b""
                with suppress(TimeoutError):
                    async with asyncio.timeout(quiet):
                        part = await response.content.read(_PART_BYTES)
                yield part

    async def create(self, path: str, body: Document, *, manager: str = FIELD_MANAGER) -> Document:
        return await self._call("POST", path, {"fieldManager": manager}, body)

    async def apply(
        self, path: str, body: Document, *, dry_run: bool = False, manager: str = FIELD_MANAGER
    ) -> Document:
        """Server-side apply to an object's own path, taking over fields that others manage."""
        params = {"fieldManager": manager, "force": "true"}
        if dry_run:
            params["dryRun"] = "All"
        return await self._call("PATCH", path, params, body, "application/apply-patch+yaml")

    async def patch(
        self, path: str, body: Document, *, dry_run: bool = False, manager: str = FIELD_MANAGER
    ) -> Document:
        params = {"fieldManager": manager} | ({"dryRun": "All"} if dry_run else {})
        return await self._call("PATCH", path, params, body, "application/merge-patch+json")

    async def warnings_about(self, path: str, patch: Document) -> list[str]:
        """What the API server would warn of if it were given this merge patch."""
        params, content_type = {"dryRun": "All"}, "application/merge-patch+json"
        async with self._request("PATCH", path, params, patch, content_type) as response:
            await answers.read_document(response)
            return response.headers.getall("Warning", [])

    async def delete(self, path: str, options: Document | None = None) -> Document:
        """`options` are DeleteOptions, such as `{"preconditions": {"uid": ...}}`."""
        return await self._call("DELETE", path, None, options)

    async def delete_if_present(self, path: str, options: Document | None = None) -> None:
        with tolerating(Failure.NOT_FOUND):
            await self.delete(path, options)

    async def cluster_uid(self) -> str:
        uid = answers.metadata_text(await self.get("/api/v1/namespaces/kube-system"), "uid")
        if not (uid and len(uid) <= 128 and uid.isprintable()):
            raise not_kubernetes("answered with something other than the kube-system namespace")
        return uid

    async def clock(self) -> datetime | None:
        """The API server's time, which it sends even when it refuses the credentials."""
        async with self._request("GET", "/version", None, any_status=True) as response:
            with suppress(ValueError):
                told = parsedate_to_datetime(response.headers.get("Date", ""))
                return told.replace(tzinfo=told.tzinfo or UTC)
        return None

    async def list_pages(
        self, path: str, params: Params | None = None, *, metadata_only: bool = False
    ) -> AsyncGenerator[Page]:
        """At least one page. The list is complete only if this ends without an error."""
        query = {"limit": PAGE_SIZE, **(params or {})}
        accept = _METADATA_LIST if metadata_only else _JSON
        for _ in range(MAX_PAGES):
            page, token = answers.page_of(await self.get(path, query, accept))
            if token == query.get("continue"):
                break
            yield page
            if not token:
                return
            query["continue"] = token
            # The token holds the version, and the server refuses both together.
            query.pop("resourceVersion", None)
            query.pop("resourceVersionMatch", None)
        raise not_kubernetes("sent a list that never ends")

    async def items(self, path: str, params: Params | None = None) -> AsyncGenerator[Document]:
        async for page in self.list_pages(path, params):
            for item in page.items:
                yield item

    async def list_at_once(
        self, path: str, params: Params | None = None, *, metadata_only: bool = False
    ) -> AsyncGenerator[Page]:
        """As `list_pages`, but from a single answer, so that no continue token can expire."""
        accept = _METADATA_LIST if metadata_only else _JSON
        try:
            whole, token = answers.page_of(await self.get(path, params, accept))
            if token:
                raise not_kubernetes("sent only a part of the list")
        except KubeError as error:
            if error.failure not in (Failure.PROTOCOL, Failure.TIMEOUT):
                raise
            message = f"the list expired between its pages, and reading it whole failed: {error}"
            raise KubeError(Failure.SERVER, message) from None
        for start in range(0, len(whole.items) or 1, PAGE_SIZE):
            yield Page(whole.items[start : start + PAGE_SIZE], whole.resource_version)

    async def watch(
        self,
        path: str,
        resource_version: str,
        on_caught_up: Callable[[], None] = lambda: None,
        selectors: Params | None = None,
        *,
        metadata_only: bool = False,
    ) -> AsyncGenerator[list[WatchEvent]]:
        """Batches of events, until the server closes the watch or falls silent."""
        params: Params = {
            "watch": True,
            "allowWatchBookmarks": True,
            "resourceVersion": resource_version,
            **(selectors or {}),
        }
        accept = _METADATA if metadata_only else _JSON
        async with (
            self._request("GET", path, params, accept=accept, endless=True) as response,
            aclosing(
                answers.read_events(response, self.idle_timeout, self._secrets, on_caught_up)
            ) as batches,
        ):
            async for batch in batches:
                yield batch
                del batch

    @asynccontextmanager
    async def verbatim(
        self, method: str, path: str, query: str, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Another client's request, with these credentials, and its answer of any status."""
        url = URL(f"{self._url(path, {})}?{query}", encoded=True)
        sent = [*self._headers, *headers.items()]
        try:
            async with await self._send(
                self._session, method, url, data=body or None, headers=sent
            ) as response:
                yield response
        except NETWORK_ERRORS as error:
            raise from_network(error, self._access) from None

    @asynccontextmanager
    async def websocket(
        self, path: str, params: Params, protocol: str
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        if self._access.proxy_url:
            self._policy.check_host(self._access.host)
        try:
            async with asyncio.timeout(self._request_timeout):
                socket = await self._session.ws_connect(
                    self._url(path, params),
                    protocols=[protocol],
                    headers=self._headers,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                    proxy=self._access.proxy_url,
                    ssl=self._tls,
                    server_hostname=self._access.tls_server_name,
                )
            async with socket:
                yield socket
        except aiohttp.WSServerHandshakeError as error:
            raise from_status({}, max(error.status, 400), ()) from None
        except NETWORK_ERRORS as error:
            raise from_network(error, self._access) from None

    async def _call(
        self,
        method: str,
        path: str,
        params: Params | None,
        body: Document | None = None,
        content_type: str = "application/json",
        accept: str = _JSON,
    ) -> Document:
        async with self._request(
            method, path, params, body, content_type, accept=accept
        ) as response:
            return await answers.read_document(response)

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        params: Params | None,
        body: Document | None = None,
        content_type: str = "application/json",
        *,
        accept: str = "application/json",
        endless: bool = False,
        any_status: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session.closed:
            raise KubeError(Failure.CONNECTION, "the connection to the cluster was closed; retry")
        content = (
            None
            if body is None
            else aiohttp.BytesPayload(orjson.dumps(body), content_type=content_type)
        )
        try:
            async with asyncio.timeout(self._request_timeout) as deadline:
                response = await self._send(
                    self._session,
                    method,
                    self._url(path, params or {}),
                    data=content,
                    headers=[*self._headers, ("Accept", accept)],
                )
            # Leaving this block closes the connection unless the answer was read to its end.
            async with response:
                if not (any_status or 200 <= response.status < 300):
                    async with asyncio.timeout_at(deadline.when()):
                        raise await answers.read_error(response, self._secrets + secrets_in(body))
                async with asyncio.timeout_at(None if endless else deadline.when()):
                    yield response
        except NETWORK_ERRORS as error:
            raise from_network(error, self._access) from None

    async def _send(
        self, session: aiohttp.ClientSession, method: str, url: URL, **options: Any
    ) -> aiohttp.ClientResponse:
        if self._access.proxy_url:
            # The session sees only the proxy's address.
            self._policy.check_host(self._access.host)
        return await session.request(
            method,
            url,
            allow_redirects=False,
            proxy=self._access.proxy_url,
            ssl=self._tls,
            server_hostname=self._access.tls_server_name,
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            **options,
        )

    def _url(self, path: str, params: Params) -> URL:
        query = urlencode(
            {key: str(v).lower() if isinstance(v, bool) else v for key, v in params.items()}
        )
        url = self._access.server + quote(path, safe="/%:") + (f"?{query}" if query else "")
        return URL(url, encoded=True)
