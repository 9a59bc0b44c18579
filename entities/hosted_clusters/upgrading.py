"""Changing a hosted cluster's version: the rule, the images that follow, and the order of steps.

The spec takes the new version at once. The upgrade's `outgoing` holds each step at what it ran
before, until its turn comes.
"""

from collections.abc import Iterator

from entities.base import now
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.upgrade import ClusterUpgrade, ClusterUpgradeState, Outgoing
from entities.errors import Violation
from entities.hosted_clusters.cluster import (
    WORKERS_CHECK,
    Component,
    HostedCluster,
    HostedClusterSpec,
)
from entities.hosted_clusters.image_tags import release_in, repository_of, tag_numbers
from entities.hosted_clusters.images import default_images
from entities.hosted_clusters.rules import process_release
from entities.versions.change import changed_version
from entities.versions.table import VersionTable
from entities.versions.version import means, parsed


def upgrade_steps(spec: HostedClusterSpec) -> list[str]:
    """In order: nothing may be newer than the API server. Processes have one etcd for all."""
    if spec.distribution is Distribution.K3S:
        return [Component.API_SERVER]
    return [*Component, WORKERS_CHECK] if spec.hosted.host_cluster else [*Component][1:]


def wanted_version(table: VersionTable, cluster: HostedCluster, text: str | None) -> str:
    """Raises ValueError with the path to take."""
    spec, upgrade = cluster.spec, cluster.open_upgrade
    if not text or means(text, spec.version):
        return spec.version
    if cluster.runs_as_processes:
        text = process_release(table, text)
    if upgrade is None or not upgrade.has_moved:
        running, begun = _releases(table, _before_upgrade(cluster)), []
    else:
        is_serving = Component.CONTROLLER_MANAGER not in upgrade.outgoing and _is_upstream(spec)
        running = [upgrade.from_version, *([spec.version] if is_serving else [])]
        begun = [spec.version]
    wanted = changed_version(
        table,
        spec.distribution,
        text,
        stored=spec.version,
        running=running,
        begun=begun,
        has_etcd=_is_upstream(spec),
    )
    if begun and parsed(wanted).minor != parsed(spec.version).minor:
        raise ValueError(f"must wait: the upgrade to {spec.version} has begun. Let it finish first")
    return wanted


def change_version(
    table: VersionTable, before: HostedCluster, after: HostedCluster, version: str
) -> Iterator[Violation]:
    """Gives `after`, which has the update's other changes, its version, images and upgrade."""
    changed = {
        each
        for each in Component
        if after.spec.hosted.of(each).image != before.spec.hosted.of(each).image
    }
    if version == before.spec.version:
        if before.upgrade:
            yield from _outdated_images(table, after.spec, changed)
        return
    upgrade = before.open_upgrade
    has_moved = upgrade is not None and upgrade.has_moved
    start = before.spec if has_moved else _before_upgrade(before)
    following = _with_version(table, start, version)
    after.spec.version = version
    if version != start.version:
        yield from _outdated_images(table, after.spec, changed)
    for component in (each for each in Component if each not in changed):
        planned = after.spec.hosted.of(component)
        planned.image = following.hosted.of(component).image
        is_kept = planned.image and planned.image == start.hosted.of(component).image
        if is_kept and version != start.version and component is not Component.ETCD:
            yield from _own_image(table, after.spec, component)
    if has_moved:
        assert after.upgrade
        # A failure was the other release's.
        after.upgrade.to_version, after.upgrade.state = version, ClusterUpgradeState.RUNNING
    elif before.founded_at:
        after.upgrade = _new_upgrade(table, start, after.spec)


def _with_version(table: VersionTable, spec: HostedClusterSpec, version: str) -> HostedClusterSpec:
    """A copy whose images follow the version, apart from those of the user's own repositories."""
    moved = spec.model_copy(deep=True, update={"version": version})
    if version == spec.version:
        return moved
    for component, image in default_images(table, spec.distribution, version).items():
        planned = moved.hosted.of(component)
        if not planned.image or repository_of(planned.image) != repository_of(image):
            continue
        is_newer = tag_numbers(planned.image) > tag_numbers(image)
        if not (component is Component.ETCD and is_newer):
            planned.image = image
    return moved


def _new_upgrade(
    table: VersionTable, start: HostedClusterSpec, goal: HostedClusterSpec
) -> ClusterUpgrade:
    upgrade = ClusterUpgrade(from_version=start.version, to_version=goal.version)
    if goal.version == start.version:
        upgrade.state, upgrade.finished_at = ClusterUpgradeState.DONE, now()
        upgrade.message = "The upgrade was taken back before it changed anything."
        return upgrade
    for step in upgrade_steps(start):
        image = None if step == WORKERS_CHECK else start.hosted.of(Component(step)).image
        upgrade.outgoing[step] = Outgoing(version=start.version, image=image)
    upgrade.etcd_first = _etcd_first(table, start, goal)
    return upgrade


def _etcd_first(
    table: VersionTable, start: HostedClusterSpec, goal: HostedClusterSpec
) -> str | None:
    parts, old, new = table.components_of(goal.version), start.hosted.etcd, goal.hosted.etcd
    if not (parts and parts.etcd_first and old.image and new.image == parts.etcd_image):
        return None
    first, running = tag_numbers(parts.etcd_first), tag_numbers(old.image)
    return parts.etcd_first if running[:2] == first[:2] and running < first else None


def _before_upgrade(cluster: HostedCluster) -> HostedClusterSpec:
    """The spec that runs, provided that no open upgrade has moved anything."""
    spec = cluster.spec.model_copy(deep=True)
    if upgrade := cluster.open_upgrade:
        spec.version = upgrade.from_version
        for component in Component:
            spec.hosted.of(component).image = cluster.spec_for(component).hosted.of(component).image
    return spec


def _releases(table: VersionTable, spec: HostedClusterSpec) -> list[str]:
    """An image that was changed by hand may be of another release than the spec's."""
    defaults = default_images(table, spec.distribution, spec.version)
    images = {each: spec.hosted.of(each).image or "" for each in defaults if each != Component.ETCD}
    return [
        (repository_of(image) == repository_of(defaults[each]) and release_in(image))
        or spec.version
        for each, image in images.items()
    ]


def _own_image(
    table: VersionTable, spec: HostedClusterSpec, component: Component
) -> Iterator[Violation]:
    image = spec.hosted.of(component).image
    if image != default_images(table, spec.distribution, spec.version).get(component):
        yield Violation(
            f"hosted.{component}.image",
            f"is an image of your own, {image}; give the one for {spec.version} in the same update",
        )


def _outdated_images(
    table: VersionTable, spec: HostedClusterSpec, changed: set[Component]
) -> Iterator[Violation]:
    """A manifest that was exported before an upgrade still names the old images."""
    for component, default in default_images(table, spec.distribution, spec.version).items():
        image = spec.hosted.of(component).image or ""
        # etcd's patch is not the cluster's version.
        places = 2 if component is Component.ETCD else 3
        is_older = () < tag_numbers(image)[:places] < tag_numbers(default)[:places]
        if component in changed and is_older and repository_of(image) == repository_of(default):
            yield Violation(
                f"hosted.{component}.image",
                f"would be a downgrade, since the cluster's version is now {spec.version}; leave "
                f"it out, or give {default}",
            )


def _is_upstream(spec: HostedClusterSpec) -> bool:
    return spec.distribution is not Distribution.K3S
