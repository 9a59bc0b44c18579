"""What `kubectl get` prints under STATUS, READY and RESTARTS.

A phase alone misleads: a pod that crashes in a loop is `Running`, and a claim that is being deleted
is `Bound`. The API server works these columns out for its tables, but sends them with no object.
The rules are those of Kubernetes 1.34.
"""

from dataclasses import dataclass
from enum import StrEnum

from entities.kubernetes.claim import PersistentVolumeClaimPhase, PersistentVolumeClaimStatus
from entities.kubernetes.conditions import holds
from entities.kubernetes.integers import INT_RANGE
from entities.kubernetes.namespace import NamespaceStatus
from entities.kubernetes.node import NodeSpec, NodeStatus
from entities.kubernetes.pod import (
    ContainerState,
    ContainerStateTerminated,
    ContainerStatus,
    PodPhase,
    PodSpec,
    PodStatus,
)
from entities.kubernetes.volume import PersistentVolumePhase, PersistentVolumeStatus

TERMINATING = "Terminating"
_CORDONED = ",SchedulingDisabled"
_CONTAINER_REASONS = (
    *("Completed", "ContainerCannotRun", "ContainerCreating", "ContainerStatusUnknown"),
    *("CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError", "ErrImagePull"),
    *("Error", "ImagePullBackOff", "InvalidImageName", "OOMKilled", "PodInitializing"),
    *("RunContainerError", "StartError"),
)

VOLUME_STATUSES = (*PersistentVolumePhase, TERMINATING)
CLAIM_STATUSES = (*PersistentVolumeClaimPhase, TERMINATING)
NODE_STATUSES = tuple(
    readiness + cordon
    for readiness in ("Ready", "NotReady", "Unknown")
    for cordon in ("", _CORDONED)
)
COMMON_POD_STATUSES = (
    *PodPhase,
    *(TERMINATING, "DeadlineExceeded", "Evicted", "NotReady", "SchedulingGated"),
    *_CONTAINER_REASONS,
    *(f"Init:{reason}" for reason in _CONTAINER_REASONS),
)
"""Kubelets and container runtimes may give any other reason."""

_NO_STATE = ContainerState()


def fill_display_status(spec: object, status: object, *, deleting: bool) -> None:
    """Sets the fields of `status`, for the kinds that have them."""
    if isinstance(status, PodStatus):
        _fill_pod(spec if isinstance(spec, PodSpec) else PodSpec(), status, deleting)
    elif isinstance(status, NodeStatus):
        is_cordoned = isinstance(spec, NodeSpec) and spec.unschedulable
        status.display_status = _node_readiness(status) + (_CORDONED if is_cordoned else "")
    elif isinstance(status, PersistentVolumeStatus | PersistentVolumeClaimStatus):
        status.display_status = TERMINATING if deleting else _text(status.phase)
    elif isinstance(status, NamespaceStatus):
        status.display_status = _text(status.phase)


def _text(phase: StrEnum | None) -> str | None:
    return phase.value if phase else None


def _node_readiness(status: NodeStatus) -> str:
    if status.is_ready:
        return "Ready"
    has_reported = any(each.type == "Ready" for each in status.conditions or ())
    return "NotReady" if has_reported else "Unknown"


@dataclass
class _Tally:
    """Of some of a pod's containers."""

    reason: str | None = None
    ready: int = 0
    restarts: int = 0


def _fill_pod(spec: PodSpec, status: PodStatus, deleting: bool) -> None:
    sidecars = {each.name for each in spec.init_containers or () if each.restart_policy == "Always"}
    init, sidecar_restarts = _init_containers(spec, status, sidecars)
    reason, ready, restarts = init.reason or _pod_reason(status), init.ready, init.restarts
    # A sidecar that fails later does not take the pod back to its initialisation.
    if init.reason is None or holds("Initialized", status.conditions):
        main = _main_containers(status, reason)
        reason, ready, restarts = main.reason, ready + main.ready, sidecar_restarts + main.restarts
    if deleting and status.reason == "NodeLost":
        reason = "Unknown"
    elif deleting and status.phase not in (PodPhase.SUCCEEDED, PodPhase.FAILED):
        reason = TERMINATING
    status.display_status = reason
    status.display_restarts = max(0, min(restarts, INT_RANGE[-1]))
    status.ready_containers = ready
    status.total_containers = len(spec.containers or ()) + len(sidecars)


def _pod_reason(status: PodStatus) -> str | None:
    for each in status.conditions or ():
        if (each.type, each.reason) == ("PodScheduled", "SchedulingGated"):
            return each.reason
    return status.reason or _text(status.phase)


def _init_containers(spec: PodSpec, status: PodStatus, sidecars: set[str]) -> tuple[_Tally, int]:
    """Counts up to the first that holds the pod up, which gives the reason. The number is the
    restarts of the sidecars among them."""
    tally, sidecar_restarts = _Tally(), 0
    for done, container in enumerate(status.init_container_statuses or ()):
        state, is_sidecar = container.state or _NO_STATE, container.name in sidecars
        tally.restarts += container.restart_count
        sidecar_restarts += container.restart_count if is_sidecar else 0
        if state.terminated and state.terminated.exit_code == 0:
            continue
        if is_sidecar and container.started:
            tally.ready += container.ready
            continue
        cause = _cause(container)
        if cause in (None, "PodInitializing"):
            cause = f"{done}/{len(spec.init_containers or ())}"
        tally.reason = f"Init:{cause}"
        break
    return tally, sidecar_restarts


def _main_containers(status: PodStatus, otherwise: str | None) -> _Tally:
    """The first container that waits or has ended gives the reason."""
    tally = _Tally()
    for container in status.container_statuses or ():
        state, cause = container.state or _NO_STATE, _cause(container)
        tally.restarts += container.restart_count
        tally.reason = tally.reason or cause
        if state.running and container.ready:
            tally.ready += 1
    tally.reason = tally.reason or otherwise
    if tally.reason == "Completed" and tally.ready:
        tally.reason = "Running" if status.is_ready else "NotReady"
    return tally


def _cause(container: ContainerStatus) -> str | None:
    """Why it is not running, if it says."""
    state = container.state or _NO_STATE
    if state.terminated:
        return _ending(state.terminated)
    return (state.waiting.reason or None) if state.waiting else None


def _ending(run: ContainerStateTerminated) -> str:
    return run.reason or (f"Signal:{run.signal}" if run.signal else f"ExitCode:{run.exit_code}")
