"""The descriptor of workloads, and the filters of their lists."""

from typing import Annotated

from entities.base import Document
from entities.mirror.descriptor import IN_NAMESPACE, NUMEROUS, ByNamespace, Source, mirrored_kind
from entities.records.descriptor import PublicKind
from entities.records.readiness import Readiness, WaitCheck, WaitCheckState
from entities.records.search import Matches, MatchFilterIn, OneOf
from entities.workloads.image_filter import ByImage
from entities.workloads.images import BY_IMAGE_SET, IMAGE_TERMS
from entities.workloads.links import BY_LINK
from entities.workloads.reshaping import as_workload
from entities.workloads.workload import HEALTH, Workload, WorkloadHealth, WorkloadKind

RELEASE_NAME, RELEASE_NAMESPACE = "status.installedBy.name", "status.installedBy.namespace"


class SearchWorkloads(ByImage, ByNamespace):
    """Filters for workloads; all must match."""

    kind: Annotated[MatchFilterIn | None, Matches("kind", OneOf(WorkloadKind))] = None
    """Matches `kind`, such as `Deployment`."""
    health: Annotated[MatchFilterIn | None, Matches(HEALTH, OneOf(WorkloadHealth))] = None
    """Matches `status.health`."""


def _source(api_version: str, kind: WorkloadKind) -> Source:
    plural = f"{kind.lower()}s"
    return Source(api_version, plural, kind.value, plural, f"Mirror {kind}s")


WORKLOAD_SOURCES = {
    kind: _source(api_version, kind)
    for kind, api_version in (
        (WorkloadKind.DEPLOYMENT, "apps/v1"),
        (WorkloadKind.STATEFUL_SET, "apps/v1"),
        (WorkloadKind.DAEMON_SET, "apps/v1"),
        (WorkloadKind.JOB, "batch/v1"),
        (WorkloadKind.CRON_JOB, "batch/v1"),
    )
}
WORKLOADS = mirrored_kind(
    Workload,
    "workload",
    sources=tuple(WORKLOAD_SOURCES.values()),
    namespaced=True,
    reshape=as_workload,
    index_prefixes=(
        *NUMEROUS,
        (IMAGE_TERMS,),
        (HEALTH,),
        ("kind",),
        BY_LINK,
        IN_NAMESPACE,
    ),
    lookups=(BY_IMAGE_SET,),
)


def _readiness(workload: Document) -> Readiness:
    status = workload["status"]
    check = WaitCheck(name="ready", title="Be healthy", message=status["message"])
    check.started_at = status.get("since")
    if status["health"] == WorkloadHealth.HEALTHY:
        check.state = WaitCheckState.PASSED
        return Readiness(is_ready=True, checks=[check])
    check.state = WaitCheckState.RUNNING
    if status["health"] in (WorkloadHealth.FAILED, WorkloadHealth.BLOCKED):
        check.state, check.reason = WaitCheckState.FAILED, status["reason"]
    is_final = status["health"] == WorkloadHealth.FAILED and not workload["markedForDeletion"]
    return Readiness(is_ready=False, checks=[check], failure=check if is_final else None)


WORKLOAD = PublicKind(WORKLOADS, _readiness)
