"""From a caller's repository, name and version range to a vetted chart."""

import asyncio
import traceback
from dataclasses import replace

from pydantic import BaseModel
from yarl import URL

from adapters.charts import limits
from adapters.charts.archive import vet_archive
from adapters.charts.downloads import open_downloads
from adapters.charts.registry import from_registry
from adapters.charts.repository import from_repository
from adapters.charts.threads import off_loop
from entities.chart import Chart, ChartError, ChartName, ChartSource, RepoUrl, VersionRange
from entities.egress import EgressPolicy
from entities.errors import BadInput
from entities.validation import validated


class _Wanted(BaseModel):
    repository: RepoUrl
    name: ChartName
    version: VersionRange


async def fetch_chart(source: ChartSource, policy: EgressPolicy) -> Chart:
    """Resolve the version against the repository as it is now. Raises `ChartError`."""
    source = _checked(source)
    fetch = from_registry if URL(source.repo_url).scheme == "oci" else from_repository
    try:
        async with asyncio.timeout(limits.FETCH_SECONDS):
            async with open_downloads(policy, source.ca_pem) as downloads:
                version, archive = await fetch(downloads, source)
            return replace(await off_loop(vet_archive, archive), version=version)
    except ChartError as error:
        _let_go(error)
        raise
    except TimeoutError:
        raise ChartError(
            f"fetching {source.name} from {source.repo_url} took more than "
            f"{limits.FETCH_SECONDS} seconds; try later, or use a closer mirror",
            permanent=False,
        ) from None


def _let_go(error: BaseException | None) -> None:
    """Its frames hold all that was unpacked, until the rare collection that frees its cycle."""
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
