"""How a started cluster is doing.

A release without `wait` is ready before its pods are, and the mirror may still show the workloads
of the revision before. So they are read from the cluster itself.
"""

from adapters.kubernetes import KubeClient
from adapters.kubernetes.client import segment
from entities.base import now, value_at
from entities.clusters.cluster import CLUSTERS
from entities.errors import ApiError
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.kinds import PODS
from entities.mirror.observation import Observation
from entities.problems.trouble import ProblemCategory
from entities.records.conditions import Above, In
from entities.records.kind import CLUSTER_NAME, NAME
from entities.records.status import ResourceRef
from entities.releases.kinds import HELM_RELEASE
from entities.releases.release import HelmRelease
from entities.rollouts.observing import Health, Sighting
from entities.workloads.kinds import WORKLOAD_SOURCES, WORKLOADS
from entities.workloads.owners import OWNER_KIND, OWNER_NAME
from entities.workloads.workload import WorkloadHealth, WorkloadKind
from services.clusters.credentials import ClusterConnector
from services.reconcilers.runtime.steps import outcome_of

_SECONDS = 10
_JUDGED = {
    (source.api_version, source.kind): source
    for kind, source in WORKLOAD_SOURCES.items()
    if kind not in (WorkloadKind.JOB, WorkloadKind.CRON_JOB)
}


def of_release(release: HelmRelease) -> Sighting | None:
    """None once it is ready at its present version."""
    readiness = HELM_RELEASE.readiness(release.document())
    if readiness.is_ready:
        return None
    if failure := readiness.failure:
        return Sighting(Health.BROKEN, failure.message)
    outcome = outcome_of(release, "The release")
    is_current = any(
        it.generation == release.record_version for it in release.status.checks.values()
    )
    is_retrying = outcome.has_failed or (is_current and release.status.ledger.failures)
    return Sighting(Health.UNHEALTHY if is_retrying else Health.BUSY, outcome.message)


async def of_workloads(connector: ClusterConnector, release: HelmRelease) -> Sighting:
    refs = [it for it in release.status.resources or () if (it.api_version, it.kind) in _JUDGED]
    clusters = connector.store.records(CLUSTERS, release.account_name)
    if (cluster := await clusters.get({"_id": release.cluster_id})) is None:
        return Sighting(Health.UNHEALTHY, "The cluster is gone.")
    try:
        async with connector.connect(cluster, _SECONDS) as kube:
            found = [await _of_workload(kube, release, each) for each in refs]
    except TimeoutError:
        return Sighting(Health.UNHEALTHY, "The cluster did not answer in time.")
    except ApiError as error:
        return Sighting(Health.UNHEALTHY, str(error))
    if faults := sorted(filter(None, found), key=lambda each: each.health is not Health.BROKEN):
        return faults[0]
    crashes = await _crash_loop(connector, release, refs) if refs else None
    return crashes or Sighting(Health.HEALTHY, in_cluster=release.status.ledger.revision)


async def _of_workload(kube: KubeClient, release: HelmRelease, ref: ResourceRef) -> Sighting | None:
    source, namespace = _JUDGED[ref.api_version, ref.kind], ref.namespace or release.namespace
    place = f"namespaces/{segment(namespace)}/{source.resource}/{segment(ref.name)}"
    raw = await kube.find(f"/apis/{source.api_version}/{place}")
    if not (raw and (seen := Observation.of(WORKLOADS, raw, source=source))):
        return Sighting(Health.UNHEALTHY, f"{ref.kind} {ref.name} is missing.")
    status = seen.parts["status"]
    if status.health in (WorkloadHealth.HEALTHY, WorkloadHealth.SUSPENDED):
        return None
    health = Health.BROKEN if status.health is WorkloadHealth.FAILED else Health.UNHEALTHY
    return Sighting(health, f"{ref.kind} {ref.name}: {status.message}")


async def _crash_loop(
    connector: ClusterConnector, release: HelmRelease, refs: list[ResourceRef]
) -> Sighting | None:
    """A pod without a readiness probe is ready between its crashes, so a look can miss them."""
    own = {(it.namespace or release.namespace, it.kind, it.name) for it in refs}
    where = {
        CLUSTER_NAME: release.cluster_name,
        NAMESPACE: In({namespace for namespace, _, _ in own}),
        OWNER_NAME: In({name for _, _, name in own}),
        "trouble.category": ProblemCategory.CRASH_LOOP,
        "trouble.until": Above(now()),
    }
    paths = NAMESPACE, OWNER_KIND, OWNER_NAME
    pods = connector.store.records(PODS, release.account_name)
    for pod in await pods.documents(where, (*paths, NAME, "trouble.reason")):
        if tuple(value_at(pod, path) for path in paths) in own:
            reason = f"Pod {value_at(pod, NAME)}: {value_at(pod, 'trouble.reason')}"
            return Sighting(Health.UNHEALTHY, reason)
    return None
