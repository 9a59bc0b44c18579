"""Shares the work of reading an index without ever serving a stale one.

Each caller gets the outcome of a request that began after it asked, so callers that arrive
together cost two requests at most. An index is parsed again only when its content has changed.
"""

import asyncio
import hashlib
import tempfile
from dataclasses import dataclass, field, replace
from typing import TypeAlias
from weakref import WeakValueDictionary

from cachetools import LRUCache
from yarl import URL

from adapters.charts import limits
from adapters.charts.downloads import Downloads
from adapters.charts.index import Index, parse_index
from adapters.charts.logins import basic
from adapters.charts.threads import off_loop
from entities.charts.chart import ChartError, ChartSource, ClientCertificate, RepoCredentials
from entities.egress import EgressPolicy

_MAX_KEPT = 64
_MAX_KEPT_BYTES = 2 * limits.INDEX_BYTES
"""Of index text; about a quarter as much stays in memory."""

# The key holds the credentials, so that no caller gets an index that another's login fetched.
_Key: TypeAlias = tuple[
    URL, RepoCredentials | None, str | None, ClientCertificate | None, bool, EgressPolicy
]


@dataclass(frozen=True)
class _Parsed:
    index: Index
    digest: bytes
    size: int
    etag: str | None


@dataclass
class _Queue:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    arrivals: int = 0
    answered: int = 0
    """The number of callers that had arrived when the request for `outcome` began."""
    outcome: Index | ChartError = field(default_factory=dict)


_queues: WeakValueDictionary[_Key, _Queue] = WeakValueDictionary()
_kept = LRUCache[_Key, _Parsed](
    _MAX_KEPT_BYTES, getsizeof=lambda each: max(each.size, _MAX_KEPT_BYTES // _MAX_KEPT)
)


async def current_index(downloads: Downloads, url: URL, source: ChartSource) -> Index:
    key = (
        url,
        source.credentials,
        source.ca_pem,
        source.certificate,
        source.verify_tls,
        downloads.policy,
    )
    queue = _queues.setdefault(key, _Queue())
    queue.arrivals += 1
    ticket = queue.arrivals
    async with queue.turn:
        if queue.answered < ticket:
            waiting = queue.arrivals
            try:
                parsed = await _refreshed(downloads, url, source, _kept.get(key))
                _kept[key] = parsed
                queue.outcome = parsed.index
            except ChartError as error:
                queue.outcome = error
            queue.answered = waiting
        if isinstance(queue.outcome, ChartError):
            raise ChartError(str(queue.outcome), permanent=queue.outcome.permanent)
        return queue.outcome


async def _refreshed(
    downloads: Downloads, url: URL, source: ChartSource, known: _Parsed | None
) -> _Parsed:
    headers = {"Accept-Encoding": "gzip"}
    if known and known.etag:
        headers["If-None-Match"] = known.etag
    authorization = basic(url, source.credentials)
    content_hash = hashlib.sha256()
    with tempfile.SpooledTemporaryFile(max_size=limits.MIB) as file:
        async with downloads.get(url, "index.yaml", authorization, headers) as got:
            if known and got.response.status == 304:
                return known
            got.require_success(has_credentials=authorization is not None)
            etag = got.response.headers.get("ETag", "")
            async for chunk in got.chunks(limits.INDEX_BYTES):
                content_hash.update(chunk)
                file.write(chunk)
        usable_etag = etag if etag.isascii() and etag.isprintable() else None
        if known and known.digest == content_hash.digest():
            return replace(known, etag=usable_etag)
        size = file.tell()
        file.seek(0)
        index = await off_loop(parse_index, file, source.shown_url)
    return _Parsed(index, content_hash.digest(), size, usable_etag)
