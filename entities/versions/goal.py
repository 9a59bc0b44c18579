"""Which version a plan is for, and whether the cluster can go there in one step."""

import re
from collections.abc import Sequence

from entities.built_clusters.cluster import BuiltCluster, Cluster
from entities.clusters.cluster import ClusterRecord
from entities.errors import BadInput
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.upgrading import wanted_version
from entities.machines.machine import Machine
from entities.machines.outdated import control_plane_versions
from entities.versions.change import change_refusal
from entities.versions.plan import ClusterUpgradePlan
from entities.versions.table import VersionTable
from entities.versions.version import is_series, means, parsed, reported

_ANY_VERSION = re.compile(r"v?1\.[1-9]\d(\.\d{1,3}([-+][\w.+-]{1,60})?)?", re.ASCII)


def plan_goal(
    table: VersionTable, cluster: ClusterRecord, machines: Sequence[Machine], text: str | None
) -> ClusterUpgradePlan:
    """A plan without findings."""
    running = _running(cluster, machines)
    text = _default(table, cluster, running) if text is None else text.strip()
    if not _ANY_VERSION.fullmatch(text):
        raise BadInput.at("version", "must be a series such as 1.36, or a release such as 1.36.5")
    plan = ClusterUpgradePlan(
        cluster_name=cluster.metadata.name,
        from_version=running[0] if running else None,
        to_version=_resolved(table, cluster, text),
    )
    if refusal := _refusal(table, cluster, running, plan.to_version):
        plan.refusal = f"{plan.to_version} {refusal}."
    passed = range(parsed(running[0]).minor + 1, parsed(text).minor + 1) if running else ()
    plan.notes = [
        note
        for each in table.versions
        if parsed(each.series).minor in passed
        for note in each.notes
    ]
    return plan


def _running(cluster: ClusterRecord, machines: Sequence[Machine]) -> list[str]:
    """The oldest first."""
    if isinstance(cluster, Cluster):
        return control_plane_versions(cluster, machines)
    if isinstance(cluster, HostedCluster):
        upgrade = cluster.open_upgrade
        return [upgrade.from_version if upgrade else cluster.spec.version]
    version = cluster.kubernetes_version
    return [version] if version and reported(version) else []


def _default(table: VersionTable, cluster: ClusterRecord, running: list[str]) -> str:
    """What an open upgrade leads to, or else the next series, or else what it has."""
    if not running:
        raise BadInput.at("version", "is needed, because the cluster has not told its own yet")
    following = f"1.{parsed(running[0]).minor + 1}"
    if not isinstance(cluster, BuiltCluster):
        return following
    is_next = table.components_of(following) and not cluster.open_upgrade
    return following if is_next else cluster.spec.version


def _resolved(table: VersionTable, cluster: ClusterRecord, text: str) -> str:
    if not isinstance(cluster, BuiltCluster):
        return text
    if means(text, cluster.spec.version):
        return cluster.spec.version
    parts = table.components_of(text)
    if cluster.runs_as_processes and is_series(text) and parts and parts.process_release:
        text = parts.process_release
    try:
        return table.resolve(cluster.spec.distribution, text)
    except ValueError as error:
        raise BadInput.at("version", str(error)) from None


def _refusal(
    table: VersionTable, cluster: ClusterRecord, running: list[str], goal: str
) -> str | None:
    if isinstance(cluster, HostedCluster):
        try:
            wanted_version(table, cluster, goal)
        except ValueError as error:
            return str(error)
        return None
    if not running or means(goal, running[-1]) or parsed(goal)[:2] == parsed(running[-1])[:2]:
        return None
    # Somebody else's k3s has SQLite by default. The series' notes say what etcd needs.
    return change_refusal(table, running, goal, has_etcd=isinstance(cluster, Cluster))
