"""What is wrong with a workload, apart from its pods."""

from datetime import datetime

from entities.kubernetes.conditions import ConditionStatus
from entities.problems.trouble import ProblemCategory, Trouble, iso
from entities.workloads.workload import Workload, WorkloadHealth, WorkloadKind

STALLED = "The rollout passed its deadline."


def workload_trouble(workload: Workload, changed: datetime) -> Trouble | None:
    status = workload.status
    if workload.marked_for_deletion or status.health is WorkloadHealth.HEALTHY:
        return None
    if status.health is WorkloadHealth.SUSPENDED:
        return None
    if workload.kind == WorkloadKind.DEPLOYMENT:
        return _deployment(workload, changed)
    if workload.kind == WorkloadKind.CRON_JOB:
        return _cron_job(workload, changed)
    if status.health is WorkloadHealth.FAILED:
        reason = f"Job {workload.metadata.name} failed: {status.message.removesuffix('.')}."
        since = status.since or changed
        return Trouble(category=ProblemCategory.JOB_FAILED, reason=reason, since=since)
    if shortage := _shortage(workload):
        category = ProblemCategory.PODS_REFUSED
        return Trouble(category=category, reason=shortage, since=changed, is_suspected=True)
    return None


def refusal_category(message: str) -> ProblemCategory:
    is_quota = "exceeded quota" in message
    return ProblemCategory.QUOTA_EXCEEDED if is_quota else ProblemCategory.PODS_REFUSED


def _deployment(deployment: Workload, changed: datetime) -> Trouble | None:
    status = deployment.status
    for each in status.conditions or ():
        if (each.type, each.status) == ("ReplicaFailure", ConditionStatus.TRUE):
            message = each.message or "Its pods are refused."
            since = each.last_transition_time or changed
            return Trouble(category=refusal_category(message), reason=message, since=since)
    if status.health is WorkloadHealth.FAILED:
        category = ProblemCategory.ROLLOUT_STALLED
        return Trouble(category=category, reason=status.message, since=status.since or changed)
    return None


def _cron_job(cron_job: Workload, changed: datetime) -> Trouble:
    """For when its failed Jobs have been removed. While the next one runs, the status does not
    tell how the last one ended, so that is only a suspicion."""
    succeeded = cron_job.status.last_successful_time
    last = f"One last succeeded at {iso(succeeded)}." if succeeded else "None has succeeded."
    return Trouble(
        category=ProblemCategory.JOB_FAILED,
        reason=f"Its last Job did not succeed. {last}",
        since=cron_job.status.since or changed,
        is_suspected=cron_job.status.health is not WorkloadHealth.FAILED,
    )


def _shortage(workload: Workload) -> str | None:
    """Words for the pods that it may be trying to create. They change when it gets one."""
    spec, status = workload.spec, workload.status
    if workload.kind == WorkloadKind.JOB:
        have, wanted = status.active or 0, 1 if spec.parallelism is None else spec.parallelism
        if spec.completions is not None:
            wanted = min(wanted, spec.completions - (status.succeeded or 0))
    else:
        have, wanted = status.replicas or 0, status.desired_replicas or 0
        # A DaemonSet may create a node's new pod before it deletes the old one.
        if workload.kind == WorkloadKind.DAEMON_SET and have >= wanted:
            have = status.updated_replicas or 0
    if have < wanted:
        return f"It has {have} of {wanted} pods."
    is_unobserved = status.reason == "NotObserved"
    return "Its latest change has not been applied." if is_unobserved else None
