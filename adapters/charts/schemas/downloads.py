"""Fetches what a chart's schemas refer to, so that Helm gets self-contained ones."""

import asyncio
import json
from typing import Any

from yarl import URL

from adapters.charts import limits
from adapters.charts.archive import SchemaFile
from adapters.charts.downloads import Downloads, linked
from adapters.charts.schemas.bundle import Bundle
from adapters.charts.schemas.documents import SchemaFault, read_json
from adapters.charts.threads import off_loop
from entities.charts.chart import ChartError

_OR_SKIP = "skipSchemaValidation installs the chart without this check"


async def self_contained(files: list[SchemaFile], downloads: Downloads) -> dict[SchemaFile, bytes]:
    """A subchart's faulty schema fails only once Helm applies it: the subchart may be disabled."""
    documents, schemas = _Documents(downloads), {}
    for file in files:
        try:
            schemas[file] = await _bundled(file, documents)
        except ChartError as error:
            explained = ChartError(f"{error}. {_OR_SKIP}", permanent=error.permanent)
            if not file.is_in_subchart:
                raise explained from None
            schemas[file] = json.dumps({"required": [explained.deferred()]}).encode()
    return schemas


async def _bundled(file: SchemaFile, documents: "_Documents") -> bytes:
    try:
        bundle = Bundle(await off_loop(_read, file.content))
        while missing := sorted(await off_loop(bundle.advance)):
            if not all(url.lower().startswith(("http://", "https://")) for url in missing):
                raise SchemaFault(
                    "refers to a local file, which the server does not open; copy the target into "
                    "the schema, or refer to it by an https:// URL"
                )
            bundle.loaded |= await documents.get(missing)
        return await off_loop(bundle.content)
    except SchemaFault as fault:
        raise ChartError(f"{file.label} {fault}") from None
    except ChartError as error:
        message = f"{file.label} refers to a schema that cannot be fetched: {error}"
        raise ChartError(message, permanent=error.permanent) from None


def _read(content: bytes) -> Any:
    if len(content) > limits.SCHEMA_BYTES:
        raise SchemaFault(f"is larger than {limits.SCHEMA_BYTES // limits.MIB} MiB; shorten it")
    try:
        return read_json(content)
    except json.JSONDecodeError as error:
        raise SchemaFault(f"is not valid JSON (line {error.lineno}); correct it") from None
    except RecursionError:
        raise SchemaFault("is nested too deeply; flatten it") from None


class _Documents:
    """Each URL is requested once for a chart and all its subcharts."""

    def __init__(self, downloads: Downloads) -> None:
        self._downloads = downloads
        self._outcomes: dict[str, Any] = {}
        self._size = 0

    async def get(self, urls: list[str]) -> dict[str, Any]:
        new = [url for url in urls if url not in self._outcomes]
        if len(self._outcomes) + len(new) > limits.SCHEMA_DOCUMENTS:
            raise SchemaFault(
                f"refers to more than {limits.SCHEMA_DOCUMENTS:,} other schemas; bundle them"
            )
        for start in range(0, len(new), limits.SCHEMAS_AT_ONCE):
            batch = new[start : start + limits.SCHEMAS_AT_ONCE]
            self._outcomes |= zip(batch, await asyncio.gather(*map(self._try, batch)), strict=True)
            self._require(batch)
        self._require(urls)
        return {url: self._outcomes[url] for url in urls}

    def _require(self, urls: list[str]) -> None:
        for url in urls:
            if isinstance(error := self._outcomes[url], ChartError):
                raise error

    async def _try(self, url: str) -> Any:
        try:
            return await self._fetch(url)
        except ChartError as error:
            return error

    async def _fetch(self, text: str) -> Any:
        try:
            url = linked(URL(), text)
        except ChartError:
            raise ChartError("its URL is malformed") from None
        async with self._downloads.get(url, "it", None, {"Accept-Encoding": "gzip"}) as answer:
            if (status := answer.response.status) != 200:
                raise ChartError(
                    f"{answer.url.host_port_subcomponent} answered HTTP {status}",
                    permanent=status < 500 and status not in (408, 429),
                )
            content = await answer.read(limits.SCHEMA_BYTES)
        self._size += len(content)
        if self._size > limits.FETCHED_SCHEMA_BYTES:
            raise ChartError(
                f"the chart's are over {limits.FETCHED_SCHEMA_BYTES // limits.MIB} MiB together"
            )
        try:
            return await off_loop(read_json, content)
        except (ValueError, RecursionError):
            raise ChartError(f"{url.host_port_subcomponent} did not answer with JSON") from None
