"""`infra_planClusterUpgrade`. It changes nothing, and a part that fails leaves the others whole."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from adapters.kubernetes import Failure, KubeClient, KubeError
from entities.access.rules import Action, Caller
from entities.base import Document, now, value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS, BuiltCluster, Cluster
from entities.clouds.providers import CloudProvider
from entities.cluster_backups.schedule import why_off
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.errors import ApiError
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.machines.local_volumes import VolumeIndex
from entities.machines.machine import Machine
from entities.machines.outdated import to_replace, version_of
from entities.names import some_of
from entities.node_pools.pool import NODE_POOLS
from entities.records.kind import NAME, Kind
from entities.versions.goal import plan_goal
from entities.versions.obstacles import requested_removals, skewed_nodes
from entities.versions.plan import (
    MAX_FINDINGS,
    ClusterUpgradePlan,
    MachineToReplace,
    UncheckedPart,
    UpgradePlanPart,
)
from entities.versions.table import VersionTable
from entities.versions.version import parsed, reported
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import machines_of
from services.records import records
from services.versions import surveying

T = TypeVar("T")
_SECONDS = 45
_KINDS: dict[str, Kind[Any]] = {CloudProvider.BYOK: CLUSTERS, CloudProvider.HOSTED: HOSTED_CLUSTERS}
_RIGHTS = {
    UpgradePlanPart.REQUESTED_APIS: "get the URL /metrics",
    UpgradePlanPart.RELEASE_MANIFESTS: "list Secrets",
    UpgradePlanPart.VERSION_SKEW: "list nodes",
    UpgradePlanPart.DISRUPTION_BUDGETS: "list PodDisruptionBudgets and pods",
    UpgradePlanPart.LOCAL_VOLUMES: "list PersistentVolumes and nodes",
}


async def plan_upgrade(
    connector: ClusterConnector, table: VersionTable, caller: Caller, name: str, version: str | None
) -> Document:
    caller.require(Action.PLAN_UPGRADE, name)
    store = connector.store
    found = await records.get(store, caller, CLUSTERS, {NAME: name})
    kind = _KINDS.get(value_at(found, "spec.cloudProvider"), MANAGED_CLUSTERS)
    cluster: ClusterRecord = await records.load(store, caller, kind, {NAME: name})
    machines = await machines_of(store, cluster) if isinstance(cluster, Cluster) else []
    plan = plan_goal(table, cluster, machines, version)
    leaving = None
    if isinstance(cluster, Cluster):
        pools = await store.records(NODE_POOLS, cluster.account_name).all(cluster.contents())
        outdated = to_replace(cluster, pools, machines, now(), plan.to_version)
        leaving = [each.machine for each in outdated]
        plan.machines = [
            MachineToReplace(
                name=each.name,
                pool_name=each.machine.pool_name,
                version=version_of(cluster, each.machine),
                reasons=list(each.reasons),
            )
            for each in outdated
        ]
    if isinstance(cluster, BuiltCluster) and (off := why_off(cluster)):
        plan.notes.append(f"No backup would be taken first. {off}")
    with connector.live_reads.held_by((caller.account, caller.author.user_id)):
        await _Survey(table, plan, leaving).run(connector, cluster)
    plan.has_obstacles = bool(
        plan.refusal
        or plan.removed_apis
        or plan.version_skew
        or plan.blocking_budgets
        or plan.local_volumes
    )
    plan.unchecked.sort(key=lambda each: list(UpgradePlanPart).index(each.part))
    return plan.document()


class _Survey:
    def __init__(
        self, table: VersionTable, plan: ClusterUpgradePlan, leaving: list[Machine] | None
    ) -> None:
        """`leaving` is None for a cluster whose nodes are not ours to replace."""
        self._table, self._plan, self._leaving = table, plan, leaving
        self._goal = parsed(plan.to_version)

    async def run(self, connector: ClusterConnector, cluster: ClusterRecord) -> None:
        parts: dict[UpgradePlanPart, Callable[[KubeClient], Awaitable[None]]] = {
            UpgradePlanPart.REQUESTED_APIS: self._requests,
            UpgradePlanPart.RELEASE_MANIFESTS: self._releases,
            UpgradePlanPart.VERSION_SKEW: self._skew,
            UpgradePlanPart.DISRUPTION_BUDGETS: self._budgets,
            UpgradePlanPart.LOCAL_VOLUMES: self._volumes,
        }
        remaining, reason = dict(parts), f"The cluster did not answer in {_SECONDS} s."

        async def check(kube: KubeClient, part: UpgradePlanPart) -> None:
            try:
                await parts[part](kube)
            except KubeError as error:
                self._miss(part, _why(part, error))
            del remaining[part]

        try:
            async with connector.connect(cluster, _SECONDS) as kube, asyncio.TaskGroup() as group:
                for part in parts:
                    group.create_task(check(kube, part))
        except ApiError as error:
            reason = str(error)
        except TimeoutError:
            pass
        for part in remaining:
            self._miss(part, reason)
        self._plan.removed_apis.sort(key=lambda each: each.release or "")

    async def _requests(self, kube: KubeClient) -> None:
        lines = await surveying.deprecated_requests(kube)
        found = requested_removals(self._table, lines, self._goal)
        self._plan.removed_apis += self._capped(UpgradePlanPart.REQUESTED_APIS, found)

    async def _releases(self, kube: KubeClient) -> None:
        miss = partial(self._miss, UpgradePlanPart.RELEASE_MANIFESTS)
        found, unreadable = await surveying.release_removals(kube, self._table, self._goal)
        self._plan.removed_apis += self._capped(UpgradePlanPart.RELEASE_MANIFESTS, found)
        if unreadable:
            miss(f"Helm's records of {some_of(unreadable)} cannot be read.")
        if self._goal.minor > parsed(last := self._table.versions[-1].series).minor:
            miss(f"The table of versions ends at {last}, so later removals are not known.")

    async def _skew(self, kube: KubeClient) -> None:
        running = reported(self._plan.from_version)
        found = list(skewed_nodes(await surveying.nodes(kube), running, self._goal))
        self._plan.version_skew = self._capped(UpgradePlanPart.VERSION_SKEW, found)

    async def _budgets(self, kube: KubeClient) -> None:
        found = await surveying.blocking_budgets(kube)
        self._plan.blocking_budgets = self._capped(UpgradePlanPart.DISRUPTION_BUDGETS, found)

    async def _volumes(self, kube: KubeClient) -> None:
        if not (volumes := await surveying.pinned_volumes(kube)):
            return
        nodes = await surveying.nodes(kube)
        index = VolumeIndex(volumes, nodes)
        if self._leaving is None:
            found = [each for node in nodes for each in index.on_node(value_at(node, NAME), {})]
        else:
            found = index.on(self._leaving)
        self._plan.local_volumes = self._capped(UpgradePlanPart.LOCAL_VOLUMES, found)

    def _capped(self, part: UpgradePlanPart, found: list[T]) -> list[T]:
        if len(found) > MAX_FINDINGS:
            self._miss(part, f"Only {MAX_FINDINGS} of {len(found):,} findings are listed.")
        return found[:MAX_FINDINGS]

    def _miss(self, part: UpgradePlanPart, reason: str) -> None:
        self._plan.unchecked.append(UncheckedPart(part=part, reason=reason))


def _why(part: UpgradePlanPart, error: KubeError) -> str:
    if error.failure is Failure.PERMISSION:
        return f"The cluster's stored credentials may not {_RIGHTS[part]}."
    return f"The cluster did not tell: {error.without_address.rstrip('.')}."
