"""Whether a stored record is ready, and whether it has failed for good.

A failing check alone does not tell: most are retried. Each kind records giving up in its own way.
"""

from collections.abc import Callable
from dataclasses import dataclass

from entities.base import Document, value_at
from entities.built_clusters.cluster import ClusterPhase
from entities.machines.local_volumes import LOCAL_VOLUMES
from entities.machines.machine import MachinePhase
from entities.node_pools.scaling_state import MAX_ATTEMPTS
from entities.plugins.installation import FAILED_PHASES
from entities.records.public_kinds import RecordKind
from entities.records.waiting import WaitCheck, WaitCheckState, checks_of

_LEFT_TO_A_PERSON = ("NOT_OWNED", "DRIFT")


@dataclass(frozen=True)
class Standing:
    is_ready: bool
    checks: list[WaitCheck]
    failure: WaitCheck | None = None
    """The check that will not pass unless somebody acts."""


def standing_of(kind: RecordKind, record: Document) -> Standing:
    if kind in _OBJECT_STATES:
        return _of_object(kind, record)
    checks = checks_of(record)
    if kind not in _HAS_GIVEN_UP_ON:
        return Standing(is_ready=True, checks=checks)
    status = record["status"]
    is_ready = status["isReady"] and status.get("lastReadyGeneration") == record["recordVersion"]
    failing = (each for each in checks if each.state is WaitCheckState.FAILED)
    final = next((each for each in failing if _HAS_GIVEN_UP_ON[kind](record, each)), None)
    return Standing(is_ready, checks, final)


def _cluster(cluster: Document, check: WaitCheck) -> bool:
    """Other checks may fail beside the one that is the cluster's `reason`. An attached cluster has
    no phase: it is retried for ever."""
    status = cluster["status"]
    return status.get("phase") == ClusterPhase.FAILED and status.get("reason", "") in check.message


def _pool(pool: Document, check: WaitCheck) -> bool:
    if check.reason == LOCAL_VOLUMES:
        return True
    has_given_up = pool["scaling"]["failedAttempts"] >= MAX_ATTEMPTS
    return has_given_up and check.reason == "JOIN" and not pool["markedForDeletion"]


def _machine(machine: Document, check: WaitCheck) -> bool:
    is_final = machine["phase"] in (MachinePhase.FAILED, MachinePhase.LOST)
    return check.reason == LOCAL_VOLUMES or (is_final and not machine["markedForDeletion"])


def _release(release: Document, check: WaitCheck) -> bool:
    is_abandoned = value_at(release, "status.ledger.abandoned") == release["rollout"]["number"]
    return is_abandoned or check.reason in _LEFT_TO_A_PERSON


def _plugin(_: Document, check: WaitCheck) -> bool:
    return check.reason in [phase.name for phase in FAILED_PHASES]


_HAS_GIVEN_UP_ON: dict[RecordKind, Callable[[Document, WaitCheck], bool]] = {
    RecordKind.CLUSTER: _cluster,
    RecordKind.BYOK_CLUSTER: _cluster,
    RecordKind.NODE_POOL: _pool,
    RecordKind.MACHINE: _machine,
    RecordKind.HELM_RELEASE: _release,
    RecordKind.CLUSTER_PLUGIN: _plugin,
}


def _has_address(service: Document) -> bool:
    is_balanced = value_at(service, "spec.type") == "LoadBalancer"
    return not is_balanced or bool(value_at(service, "status.loadBalancer.ingress"))


def _status_has(field: str, *values: object) -> Callable[[Document], bool]:
    return lambda record: value_at(record, f"status.{field}") in values


_OBJECT_STATES: dict[RecordKind, tuple[str, Callable[[Document], bool]]] = {
    RecordKind.NAMESPACE: ("Be active", _status_has("phase", "Active")),
    RecordKind.PERSISTENT_VOLUME: ("Be usable", _status_has("phase", "Available", "Bound")),
    RecordKind.PERSISTENT_VOLUME_CLAIM: ("Be bound", _status_has("phase", "Bound")),
    RecordKind.VOLUME_ATTACHMENT: ("Be attached", _status_has("attached", True)),
    RecordKind.NODE: ("Be ready", _status_has("isReady", True)),
    RecordKind.POD: ("Be ready, or succeed", _status_has("isReady", True)),
    RecordKind.SERVICE: ("Have an address", _has_address),
}


def _of_object(kind: RecordKind, record: Document) -> Standing:
    """Mirrored objects have no checks, so their state is put as one."""
    title, holds = _OBJECT_STATES[kind]
    status = record.get("status") or {}
    phase = status.get("phase") or ""
    check = WaitCheck(name="ready", title=title, message=status.get("message") or phase)
    if holds(record) or phase == "Succeeded":
        check.state = WaitCheckState.PASSED
        return Standing(is_ready=True, checks=[check])
    if phase in ("Failed", "Lost") and not record["markedForDeletion"]:
        check.state, check.reason = WaitCheckState.FAILED, status.get("reason") or phase
        return Standing(is_ready=False, checks=[check], failure=check)
    check.state = WaitCheckState.RUNNING
    return Standing(is_ready=False, checks=[check])
