"""One model for the five kinds. Like a pod's, it has no field for environments, commands or
arguments."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from entities.base import Document, Internal, Long, Model, now, value_at
from entities.kubernetes.conditions import Condition
from entities.kubernetes.pod import Container
from entities.kubernetes.references import TypedLocalObjectReference
from entities.kubernetes.selectors import LabelSelector
from entities.mirror.descriptor import MirroredRecord
from entities.workloads.images import WithImages

HEALTH, SINCE = "status.health", "status.since"


class WorkloadKind(StrEnum):
    """The Kubernetes kinds that are workloads."""

    CRON_JOB = "CronJob"
    DAEMON_SET = "DaemonSet"
    DEPLOYMENT = "Deployment"
    JOB = "Job"
    STATEFUL_SET = "StatefulSet"


class WorkloadHealth(StrEnum):
    """`Healthy` where `kubectl rollout status` succeeds, and `Failed` where it fails. Where it
    waits: `Blocked` if pods are refused, `Suspended` if paused, and otherwise `Progressing`."""

    BLOCKED = "Blocked"
    FAILED = "Failed"
    HEALTHY = "Healthy"
    PROGRESSING = "Progressing"
    SUSPENDED = "Suspended"


class ReleaseReference(Model):
    """Points to a Helm release in the same cluster."""

    name: str
    """Helm's name for it."""
    namespace: str
    """The namespace that holds its history."""


class WorkloadSpec(Model):
    """What a workload runs. Fields that its kind lacks are null."""

    replicas: int | None = None
    """How many pods a Deployment or a StatefulSet should have."""
    selector: LabelSelector | None = None
    """The labels of its pods."""
    strategy: str | None = None
    """How pods are replaced: `RollingUpdate`, `Recreate` or `OnDelete`."""
    partition: int | None = None
    """A StatefulSet's pods below this ordinal are not updated."""
    paused: bool | None = None
    """Whether a Deployment's rollouts are held."""
    suspend: bool | None = None
    """Whether a Job or a CronJob is held."""
    schedule: str | None = None
    """When a CronJob runs, in cron's format."""
    time_zone: str | None = None
    """The schedule's time zone, if not that of the controller manager."""
    concurrency_policy: str | None = None
    """What a CronJob does if its last Job still runs: `Allow`, `Forbid` or `Replace`."""
    completions: int | None = None
    """How many pods of a Job must succeed."""
    parallelism: int | None = None
    """How many pods of a Job may run at once."""
    backoff_limit: int | None = None
    """How often a Job retries before it fails."""
    containers: list[Container] | None = None
    """Its pods' main programs."""
    init_containers: list[Container] | None = None
    """Its pods' set-up steps and sidecars."""
    node_selector: dict[str, str] | None = None
    """Labels that its pods' nodes must have."""
    service_account_name: str | None = None
    """Its pods' identity towards the Kubernetes API."""
    claim_names: list[str] | None = None
    """The claims that all its pods mount."""
    claim_templates: list[str] | None = None
    """The templates from which a StatefulSet makes a claim for each pod."""


class WorkloadStatus(WithImages):
    """The state of a workload. Fields that its kind lacks are null."""

    health: WorkloadHealth = WorkloadHealth.PROGRESSING
    """How it is doing. Jobs go by their conditions, and CronJobs by their last run."""
    reason: str = ""
    """The cause of `health` in one word, such as `ProgressDeadlineExceeded`."""
    message: str = ""
    """The cause, written for people."""
    since: datetime | None = None
    """When `health` took its value. If the cluster does not say, when the server first saw it."""
    desired_replicas: int | None = None
    """How many pods it should have; for a DaemonSet, how many nodes should run one."""
    replicas: int | None = None
    """How many pods it has, of any revision."""
    ready_replicas: int | None = None
    """How many of them are ready."""
    updated_replicas: int | None = None
    """How many of them have the present template."""
    available_replicas: int | None = None
    """How many of them have been ready for long enough."""
    active: int | None = None
    """A Job's pods, or a CronJob's Jobs, that have not finished."""
    succeeded: int | None = None
    """A Job's pods that have succeeded."""
    failed: int | None = None
    """A Job's pods that have failed."""
    start_time: datetime | None = None
    """When a Job began."""
    completion_time: datetime | None = None
    """When a Job succeeded."""
    last_schedule_time: datetime | None = None
    """When a CronJob's last run was due."""
    last_successful_time: datetime | None = None
    """When a run of a CronJob last succeeded."""
    current_revision: str | None = None
    """The revision that a StatefulSet is leaving, or has."""
    update_revision: str | None = None
    """The revision of a StatefulSet's present template."""
    observed_generation: Long | None = None
    """The `metadata.generation` that its controller last acted on."""
    conditions: list[Condition] | None = None
    """What its controller reports."""
    owner: TypedLocalObjectReference | None = None
    """What controls it, such as a Job's CronJob."""
    installed_by: ReleaseReference | None = None
    """The release that Helm's annotations on it name."""
    links: Annotated[list[str] | None, Internal] = None


class Workload(MirroredRecord):
    """A Deployment, StatefulSet, DaemonSet, Job or CronJob, as `kind` says."""

    spec: WorkloadSpec
    """What was asked for."""
    status: WorkloadStatus
    """What the cluster reports."""

    def succeed(self, stored: Document | None) -> None:
        """Only some changes of health have a time in Kubernetes, so the others get one here."""
        since = self.status.since or now()
        if stored and value_at(stored, HEALTH) == self.status.health:
            since = self.status.since or value_at(stored, SINCE) or since
        self.status = self.status.model_copy(update={"since": since})
