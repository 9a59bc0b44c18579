"""Moving the pods off a node, as far as their disruption budgets allow."""

from datetime import datetime

from adapters.kubernetes import Failure, KubeClient, KubeError, segment, tolerating
from entities.base import Document, now, seconds_since, value_at
from entities.kubernetes.conditions import is_ready
from entities.node_pools.fit import meets_term
from entities.timing import TIMING
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.runtime.steps import Outcome, failed, passed, pending

_MIRROR_POD = "kubernetes.io/config.mirror"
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
        on_node = {"fieldSelector": f"spec.nodeName={context.name}"}
        pods = [
            pod
            async for pod in kube.items("/api/v1/pods", on_node)
            if _must_leave(pod, context.machine.metadata.deletion_timestamp)
        ]
        refusals = [why for pod in pods if (why := await _evict(kube, pod))]
    if refusals:
        return failed(refusals[0], "DISRUPTION_BUDGET")
    if pods:
        more = f" and {len(pods) - 1} more" if len(pods) > 1 else ""
        return pending(f"Waiting for the pod {_name(pods[0])}{more} to end.")
    return passed()


def _is_dead(context: MachineContext, node: Document) -> bool:
    machine = context.machine
    machine.unready_since = None if is_ready(node) else machine.unready_since or now()
    is_silent = (
        machine.unready_since and seconds_since(machine.unready_since) > TIMING.node_unresponsive
    )
    return bool(is_silent) or not context.is_running


def _must_leave(pod: Document, retired_at: datetime | None) -> bool:
    metadata = pod["metadata"]
    owners = [each["kind"] for each in metadata.get("ownerReferences") or []]
    if "DaemonSet" in owners or _MIRROR_POD in (metadata.get("annotations") or {}):
        return False
    if value_at(pod, "status.phase") in ("Succeeded", "Failed"):
        return False
    if due := metadata.get("deletionTimestamp"):
        return seconds_since(datetime.fromisoformat(due)) < _OVERDUE_SECONDS
    # A pod that ignores the cordon comes back after each eviction.
    created_at = datetime.fromisoformat(metadata["creationTimestamp"])
    return not (retired_at and created_at > retired_at and _ignores_cordon(pod))


def _ignores_cordon(pod: Document) -> bool:
    return any(
        each.get("key", _CORDON_TAINT) == _CORDON_TAINT
        and each.get("effect", "NoSchedule") == "NoSchedule"
        for each in pod["spec"].get("tolerations") or []
    )


async def _evict(kube: KubeClient, pod: Document) -> str | None:
    """Why the pod may not go yet, if a budget says so."""
    metadata = pod["metadata"]
    if metadata.get("deletionTimestamp"):
        return None
    namespace, name = metadata["namespace"], metadata["name"]
    path = f"/api/v1/namespaces/{segment(namespace)}/pods/{segment(name)}/eviction"
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name, "namespace": namespace},
        # A StatefulSet's next pod has the same name, on another node.
        "deleteOptions": {"preconditions": {"uid": metadata["uid"]}},
    }
    try:
        with tolerating(Failure.NOT_FOUND):
            await kube.create(path, eviction)
    except KubeError as error:
        if "disruption" not in str(error).lower() or not (budgets := await _budgets(kube, pod)):
            raise
        return (
            f"The disruption budget {' and '.join(budgets)} does not allow evicting the pod "
            f"{_name(pod)}. Give its workload room on another node, or relax the budget."
        )
    return None


async def _budgets(kube: KubeClient, pod: Document) -> list[str]:
    namespace, labels = pod["metadata"]["namespace"], pod["metadata"].get("labels") or {}
    path = f"/apis/policy/v1/namespaces/{segment(namespace)}/poddisruptionbudgets"
    return [
        _name(budget)
        async for budget in kube.items(path)
        if (selector := value_at(budget, "spec.selector")) is not None
        and _selects(selector, labels)
    ]


def _selects(selector: Document, labels: dict[str, str]) -> bool:
    exact, tests = selector.get("matchLabels") or {}, selector.get("matchExpressions")
    return exact.items() <= labels.items() and (not tests or meets_term(selector, "", labels))


def _name(subject: Document) -> str:
    return f"{subject['metadata']['namespace']}/{subject['metadata']['name']}"
