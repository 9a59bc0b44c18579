"""Applying a component's workload, and reporting how far its pods have come.

Viewers read these explanations, so they hold nothing that a container wrote.
"""

from datetime import datetime, timedelta

from adapters.kubernetes import Failure, KubeClient, segment, tolerating
from entities.base import Document, now, objects_at, value_at
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.objects.workloads import (
    Workload,
    digest_in,
    is_owned_by,
    namespace_of,
    restart_patch,
)
from entities.kubernetes.conditions import is_ready
from services.reconcilers.hosted_clusters.pods import objects
from services.reconcilers.runtime.steps import Outcome, failed, passed, running, waiting
from services.reconcilers.workloads.pod_diagnosis import (
    pod_problems,
    pods_of,
    warnings_about,
)

STUCK_AFTER = timedelta(minutes=3)
"""Volumes, new nodes and images take a while. A pod that is not ready after this is stuck."""

_MAX_PODS = 2


async def apply(kube: KubeClient, workload: Workload) -> Outcome:
    for manifest in (workload.secret, *workload.needs):
        await objects.apply(kube, manifest)
    controller = await objects.apply(kube, workload.controller)
    if controller["kind"] == "StatefulSet" and not _is_rolled_out(controller):
        await _replace_outdated_failures(kube, controller)
    return await _rollout_outcome(kube, controller)


async def apply_if_present(kube: KubeClient, workload: Workload) -> Outcome:
    is_present = await kube.find(objects.path_of(workload.controller))
    return await apply(kube, workload) if is_present else waiting()


async def renew(cluster: HostedCluster, kube: KubeClient, workload: Workload) -> Outcome:
    """Gives its pods their new certificates, if there are any, and changes nothing else."""
    path = objects.path_of(workload.controller)
    if (controller := await kube.find(path)) is None:
        return waiting()
    if digest_in(controller) != digest_in(workload.controller) and await _is_ours(kube, cluster):
        await objects.apply(kube, workload.secret)
        controller = await kube.patch(path, restart_patch(workload.controller))
    return await _rollout_outcome(kube, controller)


async def _is_ours(kube: KubeClient, cluster: HostedCluster) -> bool:
    found = await kube.find(f"/api/v1/namespaces/{namespace_of(cluster)}")
    return bool(found and is_owned_by(cluster, found))


async def _rollout_outcome(kube: KubeClient, controller: Document) -> Outcome:
    ready, wanted = _count(controller, "readyReplicas"), controller["spec"]["replicas"]
    tally = f"{ready} of {wanted} ready."
    if _is_rolled_out(controller):
        return passed(tally)
    namespace = controller["metadata"]["namespace"]
    pods = await pods_of(kube, namespace, controller)
    unready = [each for each in pods if not (is_ready(each) or _is_leaving(each))]
    if not unready:
        if len(pods) <= wanted and (refusals := await _refusals(kube, controller, len(pods))):
            return failed(" ".join([tally, *refusals]), "POD_REFUSED")
        return running(f"{tally} Rolling out.")
    unready.sort(key=lambda pod: (not _is_stuck(pod), pod["metadata"]["name"]))
    message = " ".join([tally, *[await _explained(kube, each) for each in unready[:_MAX_PODS]]])
    if _is_stuck(unready[0]):
        return failed(message, "POD_STUCK")
    return running(message)


async def _refusals(kube: KubeClient, controller: Document, pods: int) -> list[str]:
    """Why the host cluster lets no further pod be made, as with a quota."""
    if controller["kind"] == "Deployment":
        conditions = objects_at(controller, "status.conditions")
        return [str(c.get("message")) for c in conditions if c.get("type") == "ReplicaFailure"]
    if pods == controller["spec"]["replicas"]:
        return []
    return await warnings_about(kube, controller["metadata"]["namespace"], controller)


async def _explained(kube: KubeClient, pod: Document) -> str:
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    findings = pod_problems(pod)
    if _is_stuck(pod):
        warnings = await warnings_about(kube, namespace, pod)
        findings += [w for w in warnings if not any(w.partition(": ")[2] in f for f in findings)]
    if not value_at(pod, "spec.nodeName"):
        findings += await _unbound_claims(kube, pod)
    if any(each.get("restartCount") for each in objects_at(pod, "status.containerStatuses")):
        findings.append(f"see `kubectl -n {namespace} logs {name}` in the host cluster")
    return f"Pod {name}: {'; '.join(each.rstrip('.') for each in findings) or 'starting'}."


async def _unbound_claims(kube: KubeClient, pod: Document) -> list[str]:
    namespace, findings = pod["metadata"]["namespace"], []
    claims = objects.collection("v1", "PersistentVolumeClaim", namespace)
    for volume in objects_at(pod, "spec.volumes"):
        name = value_at(volume, "persistentVolumeClaim.claimName")
        claim = await kube.find(f"{claims}/{segment(name)}") if name else None
        if claim is None or value_at(claim, "status.phase") == "Bound":
            continue
        if storage_class := value_at(claim, "spec.storageClassName"):
            findings.append(f"claim {name} waits for a volume of the class {storage_class}")
            findings += await warnings_about(kube, namespace, claim)
        else:
            findings.append(
                f"claim {name} has no storage class: give the host cluster a default one, or "
                "create this cluster with spec.hosted.etcd.storageClassName"
            )
    return findings


async def _replace_outdated_failures(kube: KubeClient, stateful_set: Document) -> None:
    """A StatefulSet waits for a broken pod, even once the mistake in its template is corrected."""
    if not _is_observed(stateful_set):
        return
    namespace = stateful_set["metadata"]["namespace"]
    latest = value_at(stateful_set, "status.updateRevision")
    for pod in await pods_of(kube, namespace, stateful_set):
        metadata = pod["metadata"]
        is_outdated = metadata["labels"].get("controller-revision-hash") != latest
        if is_outdated and _is_stuck(pod) and not (is_ready(pod) or _is_leaving(pod)):
            path = f"{objects.collection('v1', 'Pod', namespace)}/{segment(metadata['name'])}"
            with tolerating(Failure.NOT_FOUND, Failure.CONFLICT):
                await kube.delete(path, {"preconditions": {"uid": metadata["uid"]}})


def _is_rolled_out(controller: Document) -> bool:
    counts = {_count(controller, each) for each in ("replicas", "updatedReplicas", "readyReplicas")}
    return _is_observed(controller) and counts == {controller["spec"]["replicas"]}


def _is_observed(controller: Document) -> bool:
    return bool(_count(controller, "observedGeneration") >= controller["metadata"]["generation"])


def _count(controller: Document, field: str) -> int:
    return value_at(controller, f"status.{field}") or 0


def _is_leaving(pod: Document) -> bool:
    """Evicted pods stay listed beside their replacements."""
    has_ended = value_at(pod, "status.phase") in ("Failed", "Succeeded")
    return has_ended or bool(value_at(pod, "metadata.deletionTimestamp"))


def _is_stuck(pod: Document) -> bool:
    containers = {key: value for key, value in pod["status"].items() if key != "conditions"}
    if pod_problems({"status": containers}):
        return True
    conditions = objects_at(pod, "status.conditions")
    readiness = next((each for each in conditions if each.get("type") == "Ready"), {})
    since = readiness.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
    return now() - datetime.fromisoformat(since) > STUCK_AFTER
