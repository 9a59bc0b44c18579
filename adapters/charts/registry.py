"""Charts from an OCI registry, where a chart is a repository and each version a tag."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from yarl import URL

from adapters.charts import limits
from adapters.charts.archive import Published, digest_of
from adapters.charts.downloads import Downloads
from adapters.charts.failures import Denied, Missing
from adapters.charts.registry_client import RegistryClient, registry_origin
from adapters.charts.threads import off_loop
from entities.base import objects_at
from entities.charts.chart import ChartError, ChartSource
from entities.charts.version_range import is_exact, parse_version, pick_version

_MANIFEST_TYPES = (
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
_MANIFESTS = ", ".join(_MANIFEST_TYPES)
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")


async def from_registry(downloads: Downloads, source: ChartSource) -> Published:
    url = URL(source.repo_url)
    origin = registry_origin(url, plain_http=source.plain_http)
    client = RegistryClient(downloads, origin, source.credentials)
    prefix = url.path.strip("/")
    repositories = [f"{prefix}/{source.name}".lstrip("/")]
    # `oci://host/redis` is either the chart itself or the project that holds `redis/redis`.
    if prefix.rpartition("/")[2] == source.name:
        repositories.append(prefix)
    denial = None
    for repository in repositories:
        try:
            if found := await _from_repository(client, repository, source):
                return found
        except Denied as error:
            denial = error
    if denial:
        raise denial
    names = await _chart_names(client, prefix)
    raise await off_loop(ChartError.unknown_chart, source, names)


async def pull_tag(client: RegistryClient, repository: str, version: str) -> Published:
    """`version` may also be a manifest's digest."""
    root = client.origin / "v2" / repository
    # A tag cannot hold a `+`.
    unread: list[tuple[str, tuple[str, ...]]] = [(version.replace("+", "_"), ())]
    for reference, parents in islice(unread, limits.MANIFESTS):
        what = f"the manifest of {repository} {version}"
        reply = await client.get(root / "manifests" / reference, what, accept=_MANIFESTS)
        for claimed in filter(_DIGEST.fullmatch, (reference, reply.digest or "")):
            _require_digest(reply.body, claimed, what)
        manifest, path = client.json_object(reply.body, what), (*parents, digest_of(reply.body))
        for digest in _digests(manifest, "layers", _CHART_LAYERS):
            what = f"the archive of {repository} {version}"
            blob = await client.get(root / "blobs" / digest, what, limit=limits.ARCHIVE_BYTES)
            _require_digest(blob.body, digest, what)
            return Published(version, blob.body, path)
        # An index lists further manifests, such as the chart's beside those of its images.
        unread += [(each, path) for each in _digests(manifest, "manifests", _MANIFEST_TYPES)]
    raise ChartError(
        f"{repository} {version} is not a Helm chart, perhaps an image; name one that was "
        "published with `helm push`"
    )


async def _from_repository(
    client: RegistryClient, repository: str, source: ChartSource
) -> Published | None:
    """None if the registry has no such repository."""
    if source.digest and not is_exact(source.version):
        with suppress(Missing):
            return replace(await pull_tag(client, repository, source.digest), version=None)
    # To Helm, `2.5` is a tag. Without such a tag it is the range `2.5.x` here.
    if parse_version(source.version) and not source.version_only:
        with suppress(Missing) if is_exact(source.version) else suppress(Missing, Denied):
            return await pull_tag(client, repository, source.version)
    url = client.origin / "v2" / repository / "tags" / "list"
    try:
        tags = await _listed(client, url, "tags", f"the tags of {repository}")
    except Missing:
        return None
    if not tags:
        return None
    if source.version_only:
        is_tag = source.version in tags
        return Published(source.version if is_tag else await off_loop(_resolve, tags, source), b"")
    return await pull_tag(client, repository, await off_loop(_resolve, tags, source))


def _resolve(tags: list[str], source: ChartSource) -> str:
    # As in Helm, a range passes over tags such as `2.5` or `20240131`.
    spelled = [tag.replace("_", "+") for tag in tags]
    versions = list(filter(is_exact, spelled))
    if (version := pick_version(versions, source.version)) is None:
        raise ChartError.no_version(source, versions or spelled)
    return version


async def _listed(client: RegistryClient, url: URL, key: str, what: str) -> list[str]:
    names: list[str] = []
    for _ in range(limits.TAG_PAGES):
        reply = await client.get(url, what)
        page = client.json_object(reply.body, what).get(key) or []
        if not isinstance(page, list):
            raise client.malformed(what)
        names += [name for name in page if isinstance(name, str) and len(name) <= 255]
        if len(names) > limits.TAGS:
            break
        if reply.next_page is None or not page:
            return names
        url = reply.next_page
    raise ChartError(
        f"{what} are more than {limits.TAGS:,} or fill more than {limits.TAG_PAGES:,} pages; ask "
        "for an exact version"
    )


async def _chart_names(client: RegistryClient, prefix: str) -> list[str]:
    """The charts under `prefix`, for a suggestion. Many registries do not list them."""
    what = "its catalogue"
    with suppress(ChartError):
        reply = await client.get(client.origin / "v2" / "_catalog", what)
        if isinstance(listed := client.json_object(reply.body, what).get("repositories"), list):
            paths = (path.rpartition("/") for path in listed if isinstance(path, str))
            return [name for parent, _, name in paths if parent == prefix]
    return []


def _digests(manifest: dict[str, Any], key: str, media_types: tuple[str, ...]) -> list[str]:
    """Manifests with a platform come last, since those are images."""
    suitable = [each for each in objects_at(manifest, key) if each.get("mediaType") in media_types]
    digests = (each.get("digest") for each in sorted(suitable, key=lambda each: "platform" in each))
    return [digest for digest in digests if isinstance(digest, str) and _DIGEST.fullmatch(digest)]


def _require_digest(content: bytes, digest: str, what: str) -> None:
    algorithm, _, expected = digest.partition(":")
    if hashlib.new(algorithm, content).hexdigest() != expected:
        raise ChartError(
            f"{what} does not have the digest that the registry lists; it was changed or damaged, "
            "and has to be pushed again"
        )
