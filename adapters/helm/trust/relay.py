"""A tunnel that ends Helm's TLS, so that Helm reads its records only as they were checked."""

import asyncio
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Self
from urllib.parse import SplitResult, parse_qs, urlsplit

import orjson

from adapters.agent_program.messages import refusal
from adapters.helm.errors import HelmError
from adapters.helm.storage import checksum_of, record_in, secret_prefix
from adapters.helm.tunnel import Tunnel
from adapters.kubernetes import KubeClient, KubeError
from entities.base import Document, objects_at, text_at, value_at
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy

_ORIGIN = "http://cluster.invalid"
_ASKED = ("accept", "content-type")
_ANSWERED = ("Content-Type", "Retry-After")
CHANGED = "Helm's records of the release were changed while it ran, so it was stopped; try again"
_REFUSAL = refusal(HTTPStatus.CONFLICT, CHANGED)
_NOT_ITS_OWN = refusal(
    HTTPStatus.FORBIDDEN,
    "a record of Helm's that the namespace's members may have written names an object that is "
    "not the release's to delete",
)


def is_marked_as_its(live: Document, namespace: str, release: str) -> bool:
    marks = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
    return marks.items() <= annotations_of(live).items()


def annotations_of(live: Document) -> dict[str, str]:
    return value_at(live, "metadata.annotations") or {}


@dataclass
class CheckedRecords:
    namespace: str
    release: str
    checksums: dict[str, str]
    """By the name of the Secret. They follow Helm's own writes."""
    on_new_revision: Callable[[str], None]
    """Gets the digest of each that Helm creates."""
    has_untrusted: bool = False
    """If so each deletion is checked, since Helm may read a manifest otherwise than the server."""
    hook_names: set[str] = field(default_factory=set)
    """Those of the trusted revisions. Helm does not mark a hook's object as the release's."""
    were_changed: bool = False
    """Helm goes on after some failed reads, so from then on all its requests are refused."""

    def are_asked_for(self, method: str, url: SplitResult) -> bool:
        secrets = f"/api/v1/namespaces/{self.namespace}/secrets"
        if url.path == secrets:
            return method == "POST" or {"owner=helm", f"name={self.release}"} <= _selector(url)
        return url.path.startswith(f"{secrets}/{secret_prefix(self.release)}")

    def may_delete(self, live: Document) -> bool:
        if "helm.sh/hook" in annotations_of(live):
            is_generated = bool(text_at(live, "metadata.generateName"))
            return ("" if is_generated else text_at(live, "metadata.name")) in self.hook_names
        return is_marked_as_its(live, self.namespace, self.release)

    def accept(self, method: str, url: SplitResult, answer: Document) -> bool:
        """Of a request that has succeeded."""
        name = text_at(answer, "metadata.name")
        if method == "DELETE":
            self.checksums.pop(url.path.rpartition("/")[2], None)
        elif method == "GET":
            secrets = [answer] if name else objects_at(answer, "items")
            found = {text_at(each, "metadata.name"): checksum_of(each) for each in secrets}
            # Hiding a revision would make another the latest.
            is_whole = len(_selector(url)) == 2
            return found == self.checksums if is_whole else found.items() <= self.checksums.items()
        elif name.startswith(secret_prefix(self.release)):
            self.checksums[name] = checksum_of(answer)
            if method == "POST":
                record = record_in(answer)
                self.hook_names |= record.hook_names
                self.on_new_revision(record.summary.digest)
        return True


class CheckingRelay(Tunnel):
    def __init__(
        self, access: ClusterAccess, policy: EgressPolicy, records: CheckedRecords
    ) -> None:
        super().__init__(access, policy)
        self._cluster, self._records = urlsplit(_ORIGIN), records
        self._client = KubeClient(access, policy)

    async def __aenter__(self) -> Self:
        await self._client.__aenter__()
        return await super().__aenter__()

    async def __aexit__(self, *_: object) -> None:
        await super().__aexit__()
        await self._client.__aexit__()

    @property
    def kubeconfig(self) -> str:
        return ClusterAccess(server=_ORIGIN, proxy_url=self.url).to_kubeconfig()

    async def _forward(
        self,
        method: str,
        url: SplitResult,
        headers: list[tuple[str, str]],
        reader: StreamReader,
        writer: StreamWriter,
    ) -> None:
        body = await reader.readexactly(int(dict(headers).get("content-length", 0)))
        if self._records.were_changed:
            writer.write(_REFUSAL)
            return
        asked = {key: value for key, value in headers if key in _ASKED}
        if is_checked := self._records.are_asked_for(method, url):
            asked["accept"] = "application/json"
        try:
            if method == "DELETE" and not (is_checked or await self._may_delete(url.path)):
                writer.write(_NOT_ITS_OWN)
                return
            async with self._client.verbatim(method, url.path, url.query, asked, body) as answer:
                self.failure = None
                lines = [f"{it}: {answer.headers[it]}" for it in _ANSWERED if it in answer.headers]
                head = "\r\n".join([f"HTTP/1.1 {answer.status} -", *lines, "Connection: close"])
                start = f"{head}\r\n\r\n".encode("latin-1")
                if is_checked and answer.ok:
                    content = await answer.read()
                    writer.write(
                        start + content if await self._accepts(method, url, content) else _REFUSAL
                    )
                    return
                writer.write(start)
                async for chunk in answer.content.iter_any():
                    if writer.is_closing():
                        return
                    writer.write(chunk)
                    await writer.drain()
        except KubeError as error:
            if not writer.is_closing():
                self.failure = error

    async def _may_delete(self, path: str) -> bool:
        live = await self._client.find(path) if self._records.has_untrusted else None
        return live is None or self._records.may_delete(live)

    async def _accepts(self, method: str, url: SplitResult, content: bytes) -> bool:
        with suppress(HelmError):
            if await asyncio.to_thread(
                lambda: self._records.accept(method, url, orjson.loads(content))
            ):
                return True
        self._records.were_changed = True
        return False


def _selector(url: SplitResult) -> set[str]:
    return set(parse_qs(url.query).get("labelSelector", [""])[0].split(","))
