"""Moving the pods off a node, as far as their disruption budgets allow."""

from datetime import datetime

from entities.actions.draining import (
    created_at,
    daemon_set_of,
    full_name,
    has_finished,
    is_mirror_pod,
)
from entities.base import Document, now, seconds_since, value_at
from entities.kubernetes.conditions import is_ready
from entities.timing import TIMING
from services.actions.eviction import evict, pods_on
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.runtime.steps import Outcome, failed, passed, pending

_CORDON_TAINT = "node.kubernetes.io/unschedulable"
_OVERDUE_SECONDS = 60
"""How long past its grace period a pod, such as one with a finalizer, still blocks the drain."""


async def drain(context: MachineContext) -> Outcome:
    async with context.kube() as kube:
        node = await kube.find(context.node_path)
        if node is None:
            return passed()
        if not value_at(node, "spec.unschedulable"):
            context.machine.was_cordoned = True
            await context.job.publish()
            await kube.patch(context.node_path, {"spec": {"unschedulable": True}})
        if _is_dead(context, node):
            return passed("The machine is dead, so its pods have nothing to finish.")
        retired_at = context.machine.metadata.deletion_timestamp
        pods = [pod for pod in await pods_on(kube, context.name) if _must_leave(pod, retired_at)]
        refusals = [why for pod in pods if (why := (await evict(kube, pod)).reason)]
    if refusals:
        return failed(refusals[0], "DISRUPTION_BUDGET")
    if pods:
        more = f" and {len(pods) - 1} more" if len(pods) > 1 else ""
        return pending(f"Waiting for the pod {full_name(pods[0])}{more} to end.")
    return passed()


def _is_dead(context: MachineContext, node: Document) -> bool:
    machine = context.machine
    machine.unready_since = None if is_ready(node) else machine.unready_since or now()
    is_silent = (
        machine.unready_since and seconds_since(machine.unready_since) > TIMING.node_unresponsive
    )
    return bool(is_silent) or not context.is_running


def _must_leave(pod: Document, retired_at: datetime | None) -> bool:
    if daemon_set_of(pod) or is_mirror_pod(pod) or has_finished(pod):
        return False
    if due := pod["metadata"].get("deletionTimestamp"):
        return seconds_since(datetime.fromisoformat(due)) < _OVERDUE_SECONDS
    # A pod that ignores the cordon comes back after each eviction.
    return not (retired_at and created_at(pod) > retired_at and _ignores_cordon(pod))


def _ignores_cordon(pod: Document) -> bool:
    return any(
        each.get("key", _CORDON_TAINT) == _CORDON_TAINT
        and each.get("effect", "NoSchedule") == "NoSchedule"
        for each in pod["spec"].get("tolerations") or []
    )
