"""Charts from an HTTP repository."""

import re
from dataclasses import replace

from yarl import URL

from adapters.charts import limits
from adapters.charts.archive import Published
from adapters.charts.downloads import Downloads, linked
from adapters.charts.index import Index, Listing
from adapters.charts.index_cache import current_index
from adapters.charts.logins import basic, same_origin
from adapters.charts.registry import pull_tag
from adapters.charts.registry_client import RegistryClient, registry_origin
from adapters.charts.threads import off_loop
from entities.charts.chart import ChartError, ChartSource, checked_repo_url
from entities.charts.repo_url import requested_url
from entities.charts.version_range import pick_version

_OCI_REFERENCE = re.compile(r"(oci://[^/]+/[^:]+)(?::([\w.+-]{1,128}))?", re.ASCII)
_ABSOLUTE = re.compile(r"(?i)https?:")
_STALE_DIGEST = (
    "Its digest differs from the one in the repository's index, so it was published again or "
    "changed. status.chartDigest has the real one, and spec.chartDigest pins it."
)


async def from_repository(downloads: Downloads, source: ChartSource) -> Published:
    address, query = requested_url(source.repo_url)
    base = URL(address.rstrip("/") + "/")
    index = await current_index(downloads, _located(base, "index.yaml", query), source)
    version, listing = await off_loop(_resolve, index, source)
    if source.version_only:
        return Published(version, b"")
    if listing.url.startswith("oci://"):
        found = await _from_listed_registry(downloads, base, source, version, listing)
    else:
        url = _located(base, listing.url, query)
        authorization = basic(url if source.pass_credentials else base, source.credentials)
        what = f"the archive of {source.name} {version}"
        async with downloads.get(url, what, authorization) as answer:
            answer.require_success(has_credentials=authorization is not None)
            found = Published(version, await answer.read(limits.ARCHIVE_BYTES))
    is_stale = listing.digest and _listed_digest(listing) not in found.digests
    return replace(found, version=version, remark=_STALE_DIGEST if is_stale else "")


def _located(base: URL, reference: str, query: str) -> URL:
    """As in Helm, the repository's query replaces that of a relative URL."""
    url = linked(base, reference)
    is_relative = not _ABSOLUTE.match(reference) and same_origin(url, base)
    return linked(url, f"?{query}") if query and is_relative else url


def _listed_digest(listing: Listing) -> str:
    return f"sha256:{listing.digest.lower().removeprefix('sha256:')}"


def _resolve(index: Index, source: ChartSource) -> tuple[str, Listing]:
    if (versions := index.get(source.name)) is None:
        raise ChartError.unknown_chart(source, index)
    pinned = [each for each in versions if _listed_digest(versions[each]) == source.digest]
    version = pick_version(pinned, source.version) or pick_version(versions, source.version)
    if version is None:
        raise ChartError.no_version(source, versions)
    return version, versions[version]


async def _from_listed_registry(
    downloads: Downloads, base: URL, source: ChartSource, version: str, listing: Listing
) -> Published:
    found = _OCI_REFERENCE.fullmatch(listing.url[:2000])
    try:
        url = URL(checked_repo_url(found[1] if found else ""))
    except ValueError:
        raise ChartError(
            f"the index of {source.shown_url} has a malformed oci:// URL for {source.name} "
            f"{version}; its owner has to correct that"
        ) from None
    origin = registry_origin(url, plain_http=source.plain_http)
    if not (source.pass_credentials or same_origin(origin, base)):
        source = replace(source, credentials=None)
    client = RegistryClient(downloads, origin, source.credentials)
    return await pull_tag(client, url.path.strip("/"), (found and found[2]) or version)
