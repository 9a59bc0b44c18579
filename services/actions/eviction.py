"""Evicting a node's pods, for a caller's drain and for that of a machine that is being removed."""

from adapters.kubernetes import Failure, KubeClient, KubeError, segment
from entities.actions.draining import full_name
from entities.actions.results import DrainedPod, DrainedPodState
from entities.base import Document, value_at
from entities.node_pools.fit import meets_term


def pod_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{segment(namespace)}/pods/{segment(name)}"


def deletion_options(uid: str, grace_seconds: int | None, *, dry_run: bool) -> Document:
    # A StatefulSet's next pod has the same name.
    options: Document = {"preconditions": {"uid": uid}, "gracePeriodSeconds": grace_seconds}
    return options | ({"dryRun": ["All"]} if dry_run else {})


async def pods_on(kube: KubeClient, node: str) -> list[Document]:
    on_node = {"fieldSelector": f"spec.nodeName={node}"}
    return [pod async for pod in kube.items("/api/v1/pods", on_node)]


def in_state(pod: Document, state: DrainedPodState, reason: str | None = None) -> DrainedPod:
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    return DrainedPod(namespace=namespace, name=name, state=state, reason=reason)


async def evict(
    kube: KubeClient, pod: Document, grace_seconds: int | None = None, *, dry_run: bool = False
) -> DrainedPod:
    """Blocked if a disruption budget says so."""
    metadata = pod["metadata"]
    if metadata.get("deletionTimestamp"):
        return in_state(pod, DrainedPodState.TERMINATING)
    namespace, name = metadata["namespace"], metadata["name"]
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name, "namespace": namespace},
        "deleteOptions": deletion_options(metadata["uid"], grace_seconds, dry_run=dry_run),
    }
    try:
        await kube.create(f"{pod_path(namespace, name)}/eviction", eviction)
    except KubeError as error:
        if _is_going_anyway(error):
            return in_state(pod, DrainedPodState.TERMINATING)
        if "disruption" not in str(error).lower() or not (budgets := await _budgets(kube, pod)):
            raise
        return in_state(pod, DrainedPodState.BLOCKED, _blocked_by(budgets, pod))
    return in_state(pod, DrainedPodState.EVICTED)


def _is_going_anyway(error: KubeError) -> bool:
    """The pod has gone or been replaced since it was listed, or goes with its namespace."""
    return (
        error.failure is Failure.NOT_FOUND
        or (error.failure is Failure.CONFLICT and "UID in" in error.said)
        or (error.failure is Failure.PERMISSION and "is being terminated" in error.said)
    )


def _blocked_by(budgets: list[str], pod: Document) -> str:
    if len(budgets) > 1:
        return (
            f"The disruption budgets {' and '.join(budgets)} all select the pod {full_name(pod)}, "
            "and Kubernetes evicts no pod that has more than one. Change their selectors."
        )
    return (
        f"The disruption budget {budgets[0]} does not allow evicting the pod {full_name(pod)}. "
        "Give its workload room on another node, or relax the budget."
    )


async def _budgets(kube: KubeClient, pod: Document) -> list[str]:
    namespace, labels = pod["metadata"]["namespace"], pod["metadata"].get("labels") or {}
    path = f"/apis/policy/v1/namespaces/{segment(namespace)}/poddisruptionbudgets"
    return [
        full_name(budget)
        async for budget in kube.items(path)
        if (selector := value_at(budget, "spec.selector")) is not None and selects(selector, labels)
    ]


def selects(selector: Document, labels: dict[str, str]) -> bool:
    exact, tests = selector.get("matchLabels") or {}, selector.get("matchExpressions")
    return exact.items() <= labels.items() and (not tests or meets_term(selector, "", labels))
