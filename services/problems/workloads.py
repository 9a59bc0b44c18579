"""Makes one problem of a workload's own trouble and that of its pods and Jobs."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import Document, value_at
from entities.mirror.descriptor import NAMESPACE
from entities.problems.finding import Finding, Subject
from entities.problems.trouble import ProblemCategory
from entities.problems.workloads import STALLED
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME, NAME
from entities.registry import RecordKind
from entities.workloads.kinds import WORKLOAD_SOURCES, WORKLOADS
from entities.workloads.workload import WorkloadKind
from services.problems.warnings import confirm_refusals

_MOST_TELLING_FIRST = (
    *(ProblemCategory.QUOTA_EXCEEDED, ProblemCategory.PODS_REFUSED, ProblemCategory.CRASH_LOOP),
    *(ProblemCategory.IMAGE_PULL, ProblemCategory.CONTAINER_CONFIG, ProblemCategory.UNSCHEDULABLE),
    *(ProblemCategory.POD_PENDING, ProblemCategory.POD_NOT_READY, ProblemCategory.JOB_FAILED),
    ProblemCategory.ROLLOUT_STALLED,
)
_WORKLOAD_KINDS = {(source.group, source.kind) for source in WORKLOAD_SOURCES.values()}
_SUCCEEDED, _SUSPENDED = "status.lastSuccessfulTime", "spec.suspend"
_FIELDS = ("id", "kind", CLUSTER_NAME, NAME, NAMESPACE, "status.owner", _SUCCEEDED, _SUSPENDED)
_Owners = dict[Subject, Document]


async def under_workloads(store: Store, scope: Scope, found: list[Finding]) -> list[Finding]:
    """Also drops what has not lasted, unless it explains something that has."""
    running = [each for each in found if each.kind in (RecordKind.POD, RecordKind.WORKLOAD)]
    others = [each for each in found if each.kind not in (RecordKind.POD, RecordKind.WORKLOAD)]
    await confirm_refusals(store, scope, running)
    running = [each for each in running if not each.is_suspected]
    owners = await _read(store, scope, {_owner_of(each) for each in running})
    cron_jobs = {_owner(each, value_at(it, "status.owner")) for each, it in owners.items()}
    owners |= await _read(store, scope, cron_jobs - owners.keys())
    groups: defaultdict[Subject, list[Finding]] = defaultdict(list)
    for each in running:
        subject = _topmost(each, owners)
        if not _is_superseded(each, owners.get(subject)):
            groups[subject].append(each)
    merged = (_as_one(group, owners.get(subject)) for subject, group in groups.items())
    return [*(each for each in others if each.has_lasted), *filter(None, merged)]


async def _read(store: Store, scope: Scope, subjects: Collection[Subject | None]) -> _Owners:
    wanted = {each for each in subjects if each}
    if not wanted:
        return {}
    clusters, namespaces, _, names = map(set, zip(*wanted, strict=True))
    where = {CLUSTER_NAME: In(clusters), NAME: In(names), NAMESPACE: In(namespaces)}
    return {
        (each[CLUSTER_NAME], value_at(each, NAMESPACE), each["kind"], value_at(each, NAME)): each
        for each in await store.records(WORKLOADS, scope).documents(where, _FIELDS)
    }


def _owner_of(finding: Finding) -> Subject | None:
    return _owner(finding.subject, finding.owner and finding.owner.document())


def _owner(of: Subject, owner: Any) -> Subject | None:
    """None unless it is a workload."""
    if owner and (owner.get("apiGroup"), owner["kind"]) in _WORKLOAD_KINDS:
        return of[0], of[1], owner["kind"], owner["name"]
    return None


def _topmost(finding: Finding, owners: _Owners) -> Subject:
    """The pods of a controller that is not mirrored are still one problem."""
    if (parent := _owner_of(finding)) and parent in owners:
        above = _owner(parent, value_at(owners[parent], "status.owner"))
        return above if above and above in owners else parent
    owner = finding.owner
    if finding.kind is RecordKind.POD and owner and owner.kind != "Node":
        return (
            finding.cluster_name,
            finding.namespace,
            f"{owner.api_group}/{owner.kind}",
            owner.name,
        )
    return finding.subject


def _is_superseded(finding: Finding, owner: Document | None) -> bool:
    """A CronJob keeps its last failed Job, however many have succeeded since."""
    if (
        finding.object_kind != WorkloadKind.JOB
        or finding.category is not ProblemCategory.JOB_FAILED
    ):
        return False
    if not owner or owner["kind"] != WorkloadKind.CRON_JOB:
        return False
    succeeded = value_at(owner, _SUCCEEDED)
    return bool(value_at(owner, _SUSPENDED) or (succeeded and succeeded > finding.creation_time))


def _as_one(group: list[Finding], workload: Document | None) -> Finding | None:
    lasting = [each for each in group if each.has_lasted]
    if not lasting:
        return None
    is_stalled = any(each.category is ProblemCategory.ROLLOUT_STALLED for each in lasting)
    cause = min(group if is_stalled else lasting, key=_telling)
    pods = sum(each.failing_pods for each in (group if is_stalled else lasting))
    problem = cause.model_copy(
        update={"since": min(it.since for it in group), "failing_pods": pods}
    )
    if cause.category is ProblemCategory.JOB_FAILED and cause.object_kind == WorkloadKind.JOB:
        problem.job_name = cause.name
    if cause.pod_name and (workload or pods > 1):
        which = f"{pods} pods, such as {cause.pod_name}" if pods > 1 else f"Pod {cause.pod_name}"
        problem.reason = f"{f'{STALLED} ' if is_stalled else ''}{which}: {cause.reason}"
    if workload:
        problem.kind, problem.object_kind = RecordKind.WORKLOAD, workload["kind"]
        problem.id, problem.name = workload["id"], value_at(workload, NAME)
    return problem


def _telling(finding: Finding) -> tuple[int, bool, float]:
    """Of a CronJob's failures, that of its latest Job says the most."""
    began = finding.since.timestamp()
    return (
        _MOST_TELLING_FIRST.index(finding.category),
        finding.object_kind == WorkloadKind.CRON_JOB,
        -began if finding.category is ProblemCategory.JOB_FAILED else began,
    )
