"""Finds an upgrade's obstacles in what a cluster has answered."""

import re
from collections.abc import Iterable, Iterator, Sequence

from entities.base import Document, text_at, value_at
from entities.records.kind import NAME
from entities.releases.rendered import manifest_objects
from entities.versions.plan import BlockingBudget, RemovedApiUse, VersionSkew
from entities.versions.skew import MAX_KUBELET_LAG, kubelet_of
from entities.versions.table import RemovedApi, VersionTable
from entities.versions.version import Version, parsed, reported

METRIC = "apiserver_requested_deprecated_apis"
_LABEL = re.compile(r'(\w+)="([^"]{0,253})"')


def requested_removals(
    table: VersionTable, lines: Iterable[str], goal: Version
) -> list[RemovedApiUse]:
    """From the lines of `METRIC`. An API that is only deprecated has no `removed_release`."""
    replacements = {api.api_version: api.replacement for _, api in _removals(table, goal)}
    found = {}
    for labels in (dict(_LABEL.findall(line)) for line in lines):
        removal = reported(labels.get("removed_release"))
        if removal and removal.minor <= goal.minor:
            api_version = f"{labels.get('group', '')}/{labels.get('version', '')}".lstrip("/")
            found[api_version, labels.get("resource", "")] = removal.series
    return [
        RemovedApiUse(
            api_version=api_version,
            resource=resource,
            removed_in=series,
            replacement=replacements.get(api_version),
        )
        for (api_version, resource), series in sorted(found.items())
    ]


def manifest_removals(
    table: VersionTable, release: str, manifest: str, goal: Version
) -> list[RemovedApiUse]:
    """Earlier removals count too: Helm cannot upgrade a release that has one. Raises ValueError."""
    suspects = [each for each in _removals(table, goal) if each[1].api_version in manifest]
    return [
        RemovedApiUse(
            api_version=api.api_version,
            resource=found.ref.kind[:253],
            removed_in=series,
            replacement=api.replacement,
            release=release,
            object_name=found.ref.name[:253],
        )
        for found in (manifest_objects(manifest, "") if suspects else ())
        for series, api in suspects
        if found.ref.api_version == api.api_version
        and found.ref.kind in (api.kinds or [found.ref.kind])
    ]


def _removals(table: VersionTable, goal: Version) -> list[tuple[str, RemovedApi]]:
    reached = (each for each in table.versions if parsed(each.series).minor <= goal.minor)
    return [(each.series, api) for each in reached for api in each.removed_apis]


def skewed_nodes(
    nodes: Iterable[Document], running: Version | None, goal: Version
) -> Iterator[VersionSkew]:
    for node in nodes:
        if (own := kubelet_of(node)) is None:
            continue
        if (lag := goal.minor - own.minor) > MAX_KUBELET_LAG:
            message = (
                f"It would be {lag} minor versions behind, and {MAX_KUBELET_LAG} are allowed. "
                f"First bring it to 1.{goal.minor - MAX_KUBELET_LAG} or later."
            )
        elif running and own.minor > running.minor:
            message = f"It is ahead of the API server's {running.series}, which is not supported."
        else:
            continue
        version = text_at(node, "status.nodeInfo.kubeletVersion")[:100]
        yield VersionSkew(node_name=text_at(node, NAME), kubelet_version=version, message=message)


def blocking_budget(budget: Document, shares_pods_with: Sequence[str]) -> BlockingBudget | None:
    expected, healthy, allowed = (
        value_at(budget, f"status.{each}") or 0
        for each in ("expectedPods", "currentHealthy", "disruptionsAllowed")
    )
    if shares_pods_with:
        message = (
            f"It shares a pod with {', '.join(shares_pods_with)}, and Kubernetes evicts no pod "
            "that has more than one budget."
        )
    elif allowed or not expected:
        return None
    elif healthy >= expected:
        message = f"It allows no eviction even with all {expected} of its pods healthy."
    else:
        message = f"It allows no eviction while {healthy} of its {expected} pods are healthy."
    namespace = text_at(budget, "metadata.namespace")
    return BlockingBudget(namespace=namespace, name=text_at(budget, NAME), message=message)
