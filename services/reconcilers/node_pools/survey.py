"""Reads a cluster's live pods and nodes, but only those that a scaling decision needs."""

from collections.abc import Sequence
from datetime import datetime

from adapters.kubernetes import KubeClient
from entities.base import Document
from entities.built_clusters.cluster import Cluster
from entities.machines.machine import POOL_LABEL, Machine, MachinePhase
from entities.node_pools.demand import Survey, could_serve
from entities.node_pools.fit import Needs
from entities.node_pools.pool import NodePool
from entities.node_pools.scaling_state import headroom
from entities.timing import TIMING
from services.clusters.credentials import ClusterConnector

IDLE_SURVEY_SECONDS = 60
_PODS = "/api/v1/pods"
_UNPLACED = {"fieldSelector": "spec.nodeName=,status.phase=Pending"}
_UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}


async def survey_if_needed(
    connector: ClusterConnector,
    cluster: Cluster,
    pool: NodePool,
    machines: Sequence[Machine],
    moment: datetime,
) -> Survey | None:
    """Raises an ApiError rather than return a partial result."""
    last = pool.scaling.surveyed_at
    age = (moment - last).total_seconds() if last and last <= moment else float("inf")
    nodes = sum(m.phase is MachinePhase.RUNNING and not m.marked_for_deletion for m in machines)
    may_shrink = pool.spec.min_count < min(nodes, pool.spec.max_count) and age >= min(
        IDLE_SURVEY_SECONDS, pool.spec.scale_down_after_seconds / 4
    )
    if age < TIMING.pool_survey or not (may_shrink or headroom(pool, machines, moment)):
        return None
    async with connector.listing(cluster, "pods") as kube:
        if may_shrink or could_serve(pool, (await _pods(kube, _UNPLACED)).pending):
            return await _everything(kube)
    return None


async def _everything(kube: KubeClient) -> Survey:
    daemon_sets = [each async for each in kube.items("/apis/apps/v1/daemonsets")]
    nodes = [each async for each in kube.items("/api/v1/nodes", {"labelSelector": POOL_LABEL})]
    survey = await _pods(kube, _UNFINISHED)
    survey.daemons = [Needs.of(each["spec"]["template"]["spec"]) for each in daemon_sets]
    survey.nodes = {each["metadata"]["name"]: each for each in nodes}
    return survey


async def _pods(kube: KubeClient, params: Document) -> Survey:
    survey = Survey()
    async for page in kube.list_pages(_PODS, params):
        survey.add_pods(page.items)
    return survey
