"""One download of a fleet release's chart, for all its releases in this process.

They all name the chart by its digest, so a kept one is never stale.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from cachetools import LRUCache

from entities.charts.chart import Chart
from entities.releases.release import HelmRelease

_KEPT_BYTES, _KEPT_CHARTS = 64 * 2**20, 256
_Key = tuple[object, ...]

_downloading: WeakValueDictionary[_Key, asyncio.Lock] = WeakValueDictionary()
_kept = LRUCache[_Key, Chart](
    _KEPT_BYTES, getsizeof=lambda each: max(len(each.archive), _KEPT_BYTES // _KEPT_CHARTS)
)


async def fetched_once(release: HelmRelease, download: Callable[[], Awaitable[Chart]]) -> Chart:
    """Without a digest it always downloads, which is how the owner resolves its version."""

    def key_of(digest: str | None) -> _Key:
        owner, spec = release.fleet_release, release.spec
        return owner and owner.owner_id, spec.chart_name, digest, spec.skip_schema_validation

    key = key_of(release.spec.chart_digest)
    async with _downloading.setdefault(key, asyncio.Lock()):
        if (chart := _kept.get(key)) is None:
            chart = await download()
            with suppress(ValueError):  # It is larger than the whole cache.
                _kept[key_of(chart.digest)] = chart
        return chart
