"""Restores a control plane that runs as pods: ends them, and fills etcd's volumes anew."""

from collections.abc import Sequence
from dataclasses import replace

from adapters.bootstrap.receiver import Receiver, receiver_identity, receiver_program
from adapters.kubernetes import KubeClient
from entities.base import Document, objects_at, value_at
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.objects import restore as manifests
from entities.hosted_clusters.objects.upstream import etcd_hosts
from entities.hosted_clusters.objects.workloads import (
    COMPONENT_LABEL,
    OWNER_LABEL,
    is_owned_by,
    namespace,
    namespace_of,
)
from entities.names import some_of
from entities.records.kind import NAME
from entities.records.status import CheckMeta
from services.built_clusters.pki import pki_of
from services.clusters.credentials import ClusterConnector
from services.reconcilers.hosted_clusters.pods import objects
from services.reconcilers.hosted_clusters.pods.reconcile import PodRunner
from services.reconcilers.hosted_clusters.runner import Exposure
from services.reconcilers.restores.plane import LOAD, STOP, Snapshot, Step
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, failed, passed, pending
from services.reconcilers.workloads.pod_diagnosis import pod_problems

_HOST = CheckMeta(name="restoreHost", title="Reach the host cluster")
_CLEAN_UP = CheckMeta(name="restoreCleanUp", title="Remove the pods that loaded it")
_MAX_NAMED = 10


class PodPlane:
    def __init__(
        self,
        connector: ClusterConnector,
        runner: PodRunner,
        job: Job[HostedCluster],
        snapshot: Snapshot,
    ) -> None:
        self._connector, self._runner = connector, runner
        self._cluster, self._snapshot = job.record, snapshot

    def checks(self) -> Sequence[Step]:
        return [Step(_HOST, self._reach_host)]

    def steps(self) -> Sequence[Step]:
        return [Step(STOP, self._stop), Step(LOAD, self._load), Step(_CLEAN_UP, self._stop)]

    async def has_state(self) -> bool:
        async with self._runner:
            return await self._has_namespace(await self._runner.host())

    async def _reach_host(self) -> Outcome:
        await self.has_state()
        return passed()

    async def _has_namespace(self, kube: KubeClient) -> bool:
        found = await kube.find(objects.path_of(namespace(self._cluster)))
        return found is not None and is_owned_by(self._cluster, found)

    async def _stop(self) -> Outcome:
        """The volumes, the Services and their addresses stay."""
        cluster = self._cluster
        async with self._runner:
            kube = await self._runner.host()
            if not await self._has_namespace(kube):
                return passed()
            for kind in ("Deployment", "StatefulSet"):
                await self._delete_all(kube, "apps/v1", kind, f"{OWNER_LABEL}={cluster.id}")
            if pods := await self._delete_all(kube, "v1", "Pod", COMPONENT_LABEL):
                return pending(f"Waiting for these pods to end: {some_of(pods, _MAX_NAMED)}.")
            await kube.delete_if_present(objects.path_of(manifests.secret(cluster, "", "")))
        return passed()

    async def _delete_all(
        self, kube: KubeClient, api_version: str, kind: str, selector: str
    ) -> list[str]:
        path = objects.collection(api_version, kind, namespace_of(self._cluster))
        found = [each async for each in kube.items(path, {"labelSelector": selector})]
        for each in found:
            if not value_at(each, "metadata.deletionTimestamp"):
                own_path = objects.path_of(each | {"apiVersion": api_version, "kind": kind})
                await kube.delete_if_present(own_path, {"propagationPolicy": "Background"})
        return sorted(value_at(each, NAME) for each in found)

    async def _load(self) -> Outcome:
        async with self._runner:
            if not isinstance(exposure := await self._runner.expose(), Exposure):
                return exposure
            kube = await self._runner.host()
            pods = [await self._pod(kube, member) for member in etcd_hosts(self._cluster)]
        if not (unfinished := [each for each in pods if _phase(each) != "Succeeded"]):
            return passed()
        if broken := next((each for each in pods if _phase(each) == "Failed"), None):
            return self._failure(broken)
        if any(map(_is_receiving, pods)):
            await self._send(exposure)
        name, problems = value_at(unfinished[0], NAME), "; ".join(pod_problems(unfinished[0]))
        progress = f"{len(pods) - len(unfinished)} of {len(pods)} members have it."
        return pending(f"{progress} Pod {name}: {problems or 'starting'}")

    async def _pod(self, kube: KubeClient, member: str) -> Document:
        """One that failed stays for its logs, until the cluster is retried."""
        cluster = self._cluster
        wanted = manifests.pod(cluster, member)
        if found := await kube.find(objects.path_of(wanted)):
            made_for = (value_at(found, "metadata.annotations") or {}).get(manifests.RECORD_VERSION)
            if _phase(found) != "Failed" or made_for == str(cluster.record_version):
                return found
            await kube.delete_if_present(objects.path_of(wanted))
            return wanted | {"status": {}}
        identity = receiver_identity(pki_of(self._connector.keys, cluster))
        await objects.apply(kube, manifests.secret(cluster, receiver_program(), identity))
        if not await kube.find(objects.path_of(claim := manifests.claim(cluster, member))):
            await objects.apply(kube, claim)
        return await objects.apply(kube, wanted)

    async def _send(self, exposure: Exposure) -> None:
        """To whichever pod the Service picks. Each stops listening once it has the snapshot."""
        endpoint = f"https://{exposure.host}:{exposure.port}"
        pki = pki_of(self._connector.keys, self._cluster)
        async with Receiver(endpoint, pki, self._connector.egress) as receiver:
            if await receiver.is_listening():
                async with self._snapshot() as snapshot:
                    await receiver.send(snapshot)

    def _failure(self, pod: Document) -> Outcome:
        logs = (
            f"kubectl -n {namespace_of(self._cluster)} logs --all-containers {value_at(pod, NAME)}"
        )
        outcome = failed(f"A pod could not load the snapshot; see `{logs}` in the host cluster.")
        advice = "infra_retryCluster tries again."
        return replace(outcome, reason="POD_FAILED", is_permanent=True).followed_by(advice)


def _phase(pod: Document) -> object:
    return value_at(pod, "status.phase")


def _is_receiving(pod: Document) -> bool:
    return any(
        each.get("name") == manifests.RECEIVE and value_at(each, "state.running") is not None
        for each in objects_at(pod, "status.initContainerStatuses")
    )
