"""A workload's health. For kinds with rollouts, the tests are those of `kubectl rollout status`."""

from datetime import datetime
from typing import NamedTuple

from entities.kubernetes.conditions import Condition, ConditionStatus
from entities.workloads.workload import WorkloadHealth, WorkloadKind, WorkloadSpec, WorkloadStatus

_DEADLINE = "ProgressDeadlineExceeded"


class Verdict(NamedTuple):
    health: WorkloadHealth
    reason: str
    message: str
    since: datetime | None = None


def judge(kind: str, generation: int, spec: WorkloadSpec, status: WorkloadStatus) -> Verdict:
    if kind == WorkloadKind.JOB:
        return _job(spec, status)
    if kind == WorkloadKind.CRON_JOB:
        return _cron_job(spec, status)
    if (status.observed_generation or 0) < generation:
        return _waiting("NotObserved", "Its controller has not seen the latest change yet.")
    if kind == WorkloadKind.DEPLOYMENT:
        return _deployment(spec, status)
    lag = _daemon_set(spec, status) if kind == WorkloadKind.DAEMON_SET else _stateful(spec, status)
    return lag or _rolled_out(status)


def _deployment(spec: WorkloadSpec, status: WorkloadStatus) -> Verdict:
    progress, refusal = _condition(status, "Progressing"), _true(status, "ReplicaFailure")
    if progress and progress.reason == _DEADLINE:
        # The deadline's own message only names a ReplicaSet.
        cause = (refusal and refusal.message) or (_deployment_lag(status) or progress).message
        message = f"The rollout passed its deadline. {cause or ''}".strip()
        return Verdict(WorkloadHealth.FAILED, _DEADLINE, message, progress.last_transition_time)
    if (lag := _deployment_lag(status)) is None:
        return _rolled_out(status)
    if refusal:
        message = refusal.message or lag.message
        return Verdict(WorkloadHealth.BLOCKED, refusal.type, message, refusal.last_transition_time)
    if spec.paused:
        return Verdict(WorkloadHealth.SUSPENDED, "Paused", f"The rollout is paused. {lag.message}")
    return lag


def _deployment_lag(status: WorkloadStatus) -> Verdict | None:
    updated = status.updated_replicas or 0
    if lag := _too_few("updated", updated, status.desired_replicas):
        return lag
    if (old := (status.replicas or 0) - updated) > 0:
        return _waiting("OldPodsRemain", f"{old} of {status.replicas} pods are still old ones.")
    return _too_few("available", status.available_replicas, updated)


def _daemon_set(spec: WorkloadSpec, status: WorkloadStatus) -> Verdict | None:
    """kubectl does not judge `OnDelete`. Old pods are intended there, so they do not count."""
    desired = status.desired_replicas
    to_update = 0 if spec.strategy == "OnDelete" else desired
    outdated = _too_few("updated", status.updated_replicas, to_update)
    return outdated or _too_few("available", status.available_replicas, desired)


def _stateful(spec: WorkloadSpec, status: WorkloadStatus) -> Verdict | None:
    desired, updated = status.desired_replicas or 0, status.updated_replicas or 0
    unready = _too_few("ready", status.ready_replicas, desired)
    if unready or spec.strategy == "OnDelete":
        return unready
    if spec.partition is not None:
        return _too_few("updated", updated, desired - spec.partition)
    if status.update_revision != status.current_revision:
        return _waiting("PodsNotUpdated", f"{updated} of {desired} pods are updated.")
    return None


def _job(spec: WorkloadSpec, status: WorkloadStatus) -> Verdict:
    progress = f"{status.succeeded or 0} of {spec.completions or 1} pods have succeeded."
    for name, health in (
        ("Failed", WorkloadHealth.FAILED),
        # This one comes first, while the Job's last pods are being stopped.
        ("FailureTarget", WorkloadHealth.FAILED),
        ("Complete", WorkloadHealth.HEALTHY),
    ):
        if found := _true(status, name):
            reason = found.reason if health is WorkloadHealth.FAILED else None
            message = found.message or progress
            return Verdict(health, reason or name, message, found.last_transition_time)
    if spec.suspend:
        return Verdict(WorkloadHealth.SUSPENDED, "Suspended", f"It is suspended. {progress}")
    return Verdict(WorkloadHealth.PROGRESSING, "Running", progress, status.start_time)


def _cron_job(spec: WorkloadSpec, status: WorkloadStatus) -> Verdict:
    due, succeeded = status.last_schedule_time, status.last_successful_time
    if spec.suspend:
        return Verdict(WorkloadHealth.SUSPENDED, "Suspended", "It starts no Jobs.")
    if status.active:
        return Verdict(WorkloadHealth.PROGRESSING, "Running", "A Job of it is running.", due)
    if due is None:
        return Verdict(WorkloadHealth.HEALTHY, "Scheduled", "It has not been due yet.")
    if succeeded is None or succeeded.timestamp() < due.timestamp():
        return Verdict(WorkloadHealth.FAILED, "LastRunFailed", "Its last Job did not succeed.", due)
    return Verdict(WorkloadHealth.HEALTHY, "LastRunSucceeded", "Its last Job succeeded.", succeeded)


def _rolled_out(status: WorkloadStatus) -> Verdict:
    message = f"{status.ready_replicas or 0} of {status.desired_replicas or 0} pods are ready."
    return Verdict(WorkloadHealth.HEALTHY, "RolledOut", message)


def _too_few(state: str, have: int | None, wanted: int | None) -> Verdict | None:
    if (have or 0) >= (wanted or 0):
        return None
    return _waiting(f"PodsNot{state.title()}", f"{have or 0} of {wanted} pods are {state}.")


def _waiting(reason: str, message: str) -> Verdict:
    return Verdict(WorkloadHealth.PROGRESSING, reason, message)


def _condition(status: WorkloadStatus, name: str) -> Condition | None:
    return next((each for each in status.conditions or () if each.type == name), None)


def _true(status: WorkloadStatus, name: str) -> Condition | None:
    found = _condition(status, name)
    return found if found and found.status is ConditionStatus.TRUE else None
