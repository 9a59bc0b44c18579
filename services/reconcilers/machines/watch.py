"""Watching the node of a running machine."""

from adapters.kubernetes import KubeClient, KubeError
from entities.base import Document, now, seconds_since, text_at
from entities.built_clusters.distribution import check_version
from entities.clusters.cluster import is_online
from entities.kubernetes.conditions import is_ready
from entities.machines.machine import MachinePhase
from entities.machines.outdated import version_of
from entities.mirror.kinds import NODES
from entities.records.kind import NAME
from entities.timing import TIMING
from services.machines.nodes import readiness
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.machines.labels import difference, keep_current
from services.reconcilers.runtime.steps import Outcome, failed, passed


async def watch(context: MachineContext) -> Outcome:
    machine = context.machine
    if (
        machine.version
        and context.steps.has_passed("node")
        and await _is_healthy_in_mirror(context)
    ):
        return passed()
    try:
        async with context.kube() as kube:
            node = await kube.find(context.node_path)
            if node:
                machine.version = machine.version or _version(context, node)
                await keep_current(context, kube, node)
            if not is_ready(node):
                return await _unready_outcome(
                    context, kube, "is not ready" if node else "has been deleted"
                )
    except KubeError:
        # Time during which the cluster was unreachable does not count as unready.
        machine.unready_since = None
        raise
    machine.unready_since = None
    return passed()


def _version(context: MachineContext, node: Document) -> str:
    """For a machine that an older server made, or that was adopted."""
    reported = text_at(node, "status.nodeInfo.kubeletVersion")
    try:
        return check_version(context.cluster.spec.distribution, reported)
    except ValueError:
        return version_of(context.cluster, context.machine)


async def _is_healthy_in_mirror(context: MachineContext) -> bool:
    """Reads the mirror, to avoid one API call for each machine."""
    nodes = context.connector.store.records(NODES, context.machine.account_name)
    found = await nodes.documents({"clusterName": context.machine.cluster_name, NAME: context.name})
    return is_online(context.cluster.last_online_at) and any(
        is_ready(node) and not difference(context, node) for node in found
    )


async def _unready_outcome(context: MachineContext, kube: KubeClient, state: str) -> Outcome:
    machine = context.machine
    machine.unready_since = machine.unready_since or now()
    if seconds_since(machine.unready_since) < TIMING.node_lost:
        return failed(f"The node {context.name} {state}.", "NOT_READY")
    others = [ready for name, ready in (await readiness(kube)).items() if name != context.name]
    if not others or sum(others) * 2 <= len(others):
        return failed(
            f"The node {context.name} {state}. It is kept, because too few other nodes are ready "
            "for the fault to be its own.",
            "NOT_READY",
        )
    machine.phase = MachinePhase.LOST
    return failed(
        f"The node {context.name} was not ready for {TIMING.node_lost / 60:g} minutes.", "LOST"
    )
