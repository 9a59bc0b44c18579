"""A failed Job only says that it gave up. Its pods say why."""

from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import Document, objects_at, value_at
from entities.kubernetes.pod import ContainerStateTerminated, PodPhase
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.kinds import PODS
from entities.problems.finding import Finding
from entities.problems.pods import ending
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME, NAME
from entities.workloads.owners import OWNER_KIND, OWNER_NAME
from entities.workloads.workload import WorkloadKind

_CONTAINERS = ("status.initContainerStatuses", "status.containerStatuses")
_MOST_PODS = 10_000


async def add_exit_codes(store: Store, scope: Scope, problems: list[Finding]) -> None:
    jobs = {(it.cluster_name, it.namespace, it.job_name): it for it in problems if it.job_name}
    if not jobs:
        return
    paths = (CLUSTER_NAME, NAMESPACE, OWNER_NAME)
    where: Document = {path: In({job[at] for job in jobs}) for at, path in enumerate(paths)}
    where |= {OWNER_KIND: WorkloadKind.JOB, "status.phase": PodPhase.FAILED}
    states = (f"{each}.{field}" for each in _CONTAINERS for field in ("name", "state"))
    fields = (*paths, NAME, "creationTime", *states)
    pods = await store.records(PODS, scope).documents(where, fields, _MOST_PODS)
    for pod in sorted(pods, key=lambda each: each["creationTime"], reverse=True):
        job = pod[CLUSTER_NAME], value_at(pod, NAMESPACE), value_at(pod, OWNER_NAME)
        if job in jobs and (cause := _cause(pod)):
            problem = jobs.pop(job)
            problem.pod_name = value_at(pod, NAME)
            problem.reason = f"{problem.reason} Pod {problem.pod_name}: {cause}"


def _cause(pod: Document) -> str | None:
    for container in (each for path in _CONTAINERS for each in objects_at(pod, path)):
        if (run := value_at(container, "state.terminated")) and run["exitCode"]:
            how = ending(ContainerStateTerminated.model_validate(run))
            return f"Container {container['name']} ended with {how}."
    return None
