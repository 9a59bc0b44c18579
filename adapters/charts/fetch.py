"""From a caller's repository, name and version range to a vetted chart."""

import asyncio
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from pydantic import BaseModel
from yarl import URL

from adapters.charts.archive import Published, repacked
from adapters.charts.downloads import open_downloads
from adapters.charts.registry import from_registry
from adapters.charts.repository import from_repository
from adapters.charts.schemas.downloads import self_contained
from adapters.charts.threads import off_loop
from adapters.charts.tls import tls_context
from entities.charts.chart import Chart, ChartError, ChartName, ChartSource, RepoUrl, VersionRange
from entities.charts.uploads import UPLOAD_SCHEME
from entities.charts.version_range import pick_version
from entities.egress import EgressPolicy
from entities.errors import BadInput
from entities.timing import TIMING
from entities.validation import validated


class _Wanted(BaseModel):
    repository: RepoUrl
    name: ChartName
    version: VersionRange


async def fetch_chart(source: ChartSource, policy: EgressPolicy) -> Chart:
    """Resolve the version against the repository as it is now. Raises `ChartError`."""
    source = _checked(source)
    async with _within_limits(source):
        return await _fetch(source, policy)


async def uploaded_chart(archive: bytes, source: ChartSource, policy: EgressPolicy) -> Chart:
    """Vetted like one from a repository. Its digest is that in its URL. Raises `ChartError`."""
    async with _within_limits(source):
        chart = await _vetted(archive, source, policy)
    if (chart.name, chart.version) != (source.name, source.version):
        raise ChartError(f"{source.name} {source.version} is not stored; send localChart again")
    return replace(chart, digest=f"sha256:{source.repo_url.removeprefix(UPLOAD_SCHEME)}")


async def resolve_version(source: ChartSource, policy: EgressPolicy) -> str:
    """The version that `fetch_chart` would get, from the index or the tags alone."""
    source = replace(_checked(source), version_only=True)
    async with _within_limits(source):
        return (await _published(source, policy)).version or ""


@asynccontextmanager
async def _within_limits(source: ChartSource) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(TIMING.chart_fetch_timeout):
            yield
    except ChartError as error:
        _release_frames(error)
        raise
    except TimeoutError:
        raise ChartError(
            f"fetching {source.name} from {source.shown_url} took more than "
            f"{TIMING.chart_fetch_timeout} seconds; try later, or use a closer mirror",
            permanent=False,
        ) from None


async def _published(source: ChartSource, policy: EgressPolicy) -> Published:
    fetch = from_registry if URL(source.repo_url).scheme == "oci" else from_repository
    tls = await off_loop(tls_context, source.ca_pem, source.certificate, source.verify_tls)
    async with open_downloads(policy, tls) as downloads:
        return await fetch(downloads, source)


async def _fetch(source: ChartSource, policy: EgressPolicy) -> Chart:
    published = await _published(source, policy)
    if source.digest and source.digest not in (digests := published.digests):
        raise ChartError(
            f"{source.name} {published.version} in {source.shown_url} has the digest {digests[0]}, "
            "not the one in chartDigest; if that is the chart you want, change chartDigest"
        )
    chart = await _vetted(published.archive, source, policy)
    if (
        not published.version
        and source.version
        and not pick_version([chart.version], source.version)
    ):
        raise ChartError(
            f"chartDigest is that of {source.name} {chart.version}, which does not match "
            f"{source.version}; change one of them"
        )
    return replace(chart, version=published.version or chart.version, remark=published.remark)


async def _vetted(archive: bytes, source: ChartSource, policy: EgressPolicy) -> Chart:
    chart = await off_loop(repacked, archive, {} if source.validate_values else None)
    # It is unpacked a second time, so that no unpacked chart waits in memory for a download.
    while not isinstance(chart, Chart):
        # Schemas are on any host, which gets nothing that was meant for the repository.
        tls = await off_loop(tls_context, source.ca_pem, None, True)
        async with open_downloads(policy, tls) as downloads:
            schemas = await self_contained(chart, downloads)
        chart = await off_loop(repacked, archive, schemas)
    return chart


def _release_frames(error: BaseException | None) -> None:
    """Its frames would keep the unpacked chart in memory until the next full collection."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _checked(source: ChartSource) -> ChartSource:
    """A `ChartSource` does not validate itself, and its parts go into URLs and messages."""
    parts = {"repository": source.repo_url, "name": source.name, "version": source.version}
    try:
        wanted = validated(_Wanted, parts)
        URL(wanted.repository)
    except BadInput as error:
        raise ChartError(f"the chart's source is not valid: {error}") from None
    except ValueError:
        raise ChartError("the repository's URL has no valid host name; correct it") from None
    return replace(source, repo_url=wanted.repository, version=wanted.version)
