"""Making a hosted cluster's namespace, and removing it with its volumes."""

from adapters.kubernetes import Failure, KubeClient, segment, tolerating
from entities.base import Document, objects_at, value_at
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.objects.workloads import (
    OWNER_LABEL,
    is_owned_by,
    namespace,
    namespace_of,
)
from entities.names import some_of
from entities.records.status import ResourceRef
from services.reconcilers.hosted_clusters.pods.objects import apply, path_of
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, failed, passed, running
from services.reconcilers.workloads.pod_diagnosis import MAX_SENTENCE, shortened

_VOLUMES = "/api/v1/persistentvolumes"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_MAX_NAMED = 7


def was_claimed(cluster: HostedCluster) -> bool:
    return bool(cluster.status.resources)


async def claim(kube: KubeClient, job: Job[HostedCluster]) -> Outcome:
    cluster = job.record
    wanted, name = namespace(cluster), namespace_of(cluster)
    found = await kube.find(path_of(wanted))
    if found and not is_owned_by(cluster, found):
        return failed(
            f"The host cluster's namespace {name} lacks the label {OWNER_LABEL}={cluster.id}, so "
            "it is not this cluster's and is left alone. Remove it, or put the label back.",
            "FOREIGN_NAMESPACE",
        )
    if cluster.founded_at and (not found or value_at(found, "metadata.deletionTimestamp")):
        return failed(
            f"The host cluster's namespace {name} was deleted, and this cluster's state with it. "
            "Restore it from a backup with infra_restoreCluster, or delete this cluster.",
            "STATE_LOST",
        )
    if not was_claimed(cluster):
        # Stored first: a cluster without this mark is deleted without asking its host.
        cluster.status.resources = [ResourceRef(api_version="v1", kind="Namespace", name=name)]
        await job.publish()
    if found is None:
        # Unlike an apply, this fails if somebody else created the namespace first.
        await kube.create("/api/v1/namespaces", wanted)
    elif value_at(found, "metadata.deletionTimestamp"):
        return running(f"Waiting for the host cluster to finish deleting the namespace {name}.")
    elif not wanted["metadata"]["labels"].items() <= found["metadata"]["labels"].items():
        await apply(kube, wanted)
    return passed()


async def remove(kube: KubeClient, cluster: HostedCluster) -> Outcome:
    path, name = path_of(namespace(cluster)), namespace_of(cluster)
    found = await kube.find(path)
    if found and not is_owned_by(cluster, found):
        return passed()
    volumes = await _provisioned_volumes(kube, name)
    if found:
        if not value_at(found, "metadata.deletionTimestamp"):
            await kube.delete_if_present(path, {"preconditions": {"uid": found["metadata"]["uid"]}})
        obstacles = " ".join(
            str(each.get("message"))
            for each in objects_at(found, "status.conditions")
            if each.get("status") == "True"
        )
        message = f"Waiting for the host cluster to delete the namespace {name}."
        return running(f"{message} {shortened(obstacles, MAX_SENTENCE)}".strip())
    if volumes:
        names = some_of(sorted(each["metadata"]["name"] for each in volumes), _MAX_NAMED)
        causes = {value_at(each, "status.message") or "" for each in volumes}
        message = f"Waiting for the host cluster's provisioner to delete the volumes {names}."
        return running(f"{message} {shortened(' '.join(sorted(causes)), MAX_SENTENCE)}".strip())
    return passed()


async def _provisioned_volumes(kube: KubeClient, namespace_name: str) -> list[Document]:
    """Those that were made for its claims, now set to go with them.

    A volume that an administrator made by hand is theirs, and follows their reclaim policy.
    """
    volumes: list[Document] = []
    with tolerating(Failure.PERMISSION):
        volumes = [
            each
            async for each in kube.items(_VOLUMES)
            if value_at(each, "spec.claimRef.namespace") == namespace_name
            and _PROVISIONED_BY in (value_at(each, "metadata.annotations") or {})
        ]
    policy = {"persistentVolumeReclaimPolicy": "Delete"}
    for volume in volumes:
        if not policy.items() <= volume["spec"].items():
            with tolerating(Failure.NOT_FOUND):
                path = f"{_VOLUMES}/{segment(volume['metadata']['name'])}"
                await kube.patch(path, {"spec": policy})
    return volumes
