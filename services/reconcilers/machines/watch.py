"""Watching the node of a running machine."""

from adapters.kubernetes import KubeClient, KubeError
from entities.base import now
from entities.clusters.cluster import is_online
from entities.machines.machine import MachinePhase
from entities.mirror.kinds import NODES
from entities.records.kind import NAME
from services.reconcilers.machines.context import Scene, is_ready, readiness
from services.reconcilers.machines.labels import difference, keep_current
from services.reconcilers.runtime import intervals
from services.reconcilers.runtime.steps import Blocked


async def watch(scene: Scene) -> None:
    machine = scene.machine
    if scene.steps.holds("node") and await _mirror_shows_it_well(scene):
        return
    try:
        async with scene.kube() as kube:
            node = await scene.node(kube)
            if node:
                await keep_current(scene, kube, node)
            if not is_ready(node):
                raise await _judge(scene, kube, "is not ready" if node else "has been deleted")
    except KubeError:
        # Time during which nobody could see the node does not count against it.
        machine.unready_since = None
        raise
    machine.unready_since = None


async def _mirror_shows_it_well(scene: Scene) -> bool:
    """Spares the cluster a call from each of its machines."""
    nodes = scene.backend.store.records(NODES, scene.machine.account_name)
    found = await nodes.documents({"clusterName": scene.machine.cluster_name, NAME: scene.name})
    return is_online(scene.cluster.last_online_at) and any(
        is_ready(node) and not difference(scene, node) for node in found
    )


async def _judge(scene: Scene, kube: KubeClient, state: str) -> Blocked:
    machine = scene.machine
    machine.unready_since = machine.unready_since or now()
    if intervals.since(machine.unready_since) < intervals.NOT_READY:
        return Blocked("NOT_READY", f"The node {scene.name} {state}.")
    others = [ready for name, ready in (await readiness(kube)).items() if name != scene.name]
    if not others or sum(others) * 2 <= len(others):
        return Blocked(
            "NOT_READY",
            f"The node {scene.name} {state}. It is kept, because too few other nodes are ready "
            "for the fault to be its own.",
        )
    machine.phase = MachinePhase.LOST
    return Blocked(
        "LOST", f"The node {scene.name} was not ready for {intervals.NOT_READY / 60:g} minutes."
    )
