"""Runs a plugin's install or uninstall on one cluster.

A run is stored before its Job is created, and its outcome before the Job is deleted. So after a
crash the same Job is taken up again, and a finished run needs no call to the cluster.
"""

import asyncio
from functools import partial

from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.kubernetes.failures import tolerating
from adapters.system.tasks import Backoff
from entities.base import now
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.plugins.installation import (
    INSTALLATIONS,
    ClusterPluginInstallation,
    PluginPhase,
    PluginRun,
    log_binding,
)
from entities.plugins.plugin import (
    DEFAULT_NAMESPACE,
    PLUGINS,
    ClusterPlugin,
    PluginAction,
    PluginPods,
)
from entities.plugins.pod import PluginPod
from entities.records.record import new_id
from services.backend import Backend
from services.clusters.credentials import NOT_CONNECTED, DifferentCluster, verify_identity
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.workloads.jobs import (
    delete_jobs,
    job_name,
    run_job,
    wait_for_pods_to_stop,
)

_RETRY = "Call infra_retryClusterPlugin to run it again."
_GIVE_UP = (
    "To force the plugin off this cluster without its uninstall, "
    "call infra_forgetClusterPluginInstallation."
)


def installation_reconciler(backend: Backend) -> Reconciler[ClusterPluginInstallation]:
    return Reconciler(
        INSTALLATIONS,
        partial(_reconcile, backend),
        interruptible=True,
        follows={CLUSTERS: "clusterName"},
        keeps_lease=False,
    )


async def _reconcile(backend: Backend, job: Job[ClusterPluginInstallation]) -> None:
    record, account = job.record, job.record.account_name
    backoff = Backoff(longest=30)
    while True:
        plugin = await backend.store.records(PLUGINS, account).get({"_id": record.plugin_id})
        cluster = await backend.store.records(CLUSTERS, account).get({"_id": record.cluster_id})
        if plugin is None or cluster is None or cluster.marked_for_deletion:
            return await job.forget(unless_changed=True)
        if plugin.revision_of(record.action) != record.spec_revision:
            # The plugin's reconciler is about to write the newer revision here.
            return None
        installation = _Installation(backend, job, plugin, cluster)
        try:
            return await installation.settle()
        except (KubeError, DifferentCluster) as error:
            await installation.report(PluginPhase.UNREACHABLE, str(error))
        await asyncio.sleep(backoff.next())


class _Installation:
    def __init__(
        self,
        backend: Backend,
        job: Job[ClusterPluginInstallation],
        plugin: ClusterPlugin,
        cluster: ClusterRecord,
    ) -> None:
        self._backend, self._job, self._record = backend, job, job.record
        self._plugin, self._cluster = plugin, cluster
        self._is_leaving = job.record.action is PluginAction.UNINSTALL
        self._busy = PluginPhase.UNINSTALLING if self._is_leaving else PluginPhase.INSTALLING
        self._namespace = plugin.metadata.namespace or DEFAULT_NAMESPACE
        self._labels = {
            "app.kubernetes.io/managed-by": "fleetgraph",
            "fleetgraph/plugin": plugin.metadata.name,
            "fleetgraph/installation": job.record.id,
        }

    async def settle(self) -> None:
        record, cluster = self._record, self._cluster
        if self._is_leaving and record.last_run is None:
            return await self._job.forget(unless_changed=True)
        run = record.wanted_run()
        is_same_cluster = record.cluster_uid in (None, cluster.cluster_uid)
        if run and run.finished_at and is_same_cluster and (run.error or not self._is_leaving):
            return await self._report_outcome(run)
        if (access := self._backend.connector.access(cluster)) is None:
            return await self.report(PluginPhase.UNREACHABLE, NOT_CONNECTED)
        async with KubeClient(access, self._backend.connector.egress) as kube:
            await self._recognise(kube)
            return await self._carry_out(kube)

    async def report(self, phase: PluginPhase, message: str = "") -> None:
        advice = {
            PluginPhase.INSTALL_FAILED: [_RETRY],
            PluginPhase.UNINSTALL_FAILED: [_RETRY, _GIVE_UP],
            PluginPhase.UNREACHABLE: [_GIVE_UP] if self._is_leaving else [],
        }.get(phase)
        self._record.phase = phase
        self._record.message = " ".join([f"{message.rstrip('.')}.", *advice]) if advice else message
        await self._job.publish()

    async def _recognise(self, kube: KubeClient) -> None:
        record = self._record
        await verify_identity(kube, self._cluster)
        uid = None
        with tolerating(Failure.PERMISSION):
            uid = self._cluster.cluster_uid or await kube.cluster_uid()
        if record.cluster_uid not in (None, uid):
            record.last_run = record.sealed_log = None
        record.cluster_uid = uid

    async def _carry_out(self, kube: KubeClient) -> None:
        record = self._record
        pods = self._backend.keys.open(self._plugin, PluginPods)
        pod = pods.pod(record.action) if pods else None
        if pod and (record.last_run or not self._is_leaving):
            run = record.wanted_run() or await self._begin(kube)
            if not run.finished_at:
                await self._finish(kube, run, pod)
            if run.error or not self._is_leaving:
                return await self._report_outcome(run)
        await self.report(PluginPhase.UNINSTALLING, "Removing the plugin's Jobs.")
        await delete_jobs(kube, self._namespace, self._labels)
        return await self._job.forget(unless_changed=True)

    async def _begin(self, kube: KubeClient) -> PluginRun:
        record = self._record
        if record.last_run:
            await delete_jobs(kube, self._namespace, self._labels)
            await self.report(self._busy, "Waiting for the pods of the previous Job to stop.")
            await wait_for_pods_to_stop(kube, self._namespace, self._labels)
        # A restore rewinds the version, so an old Job could have this run's name.
        name = job_name(record.plugin_name, record.action, record.record_version, new_id())
        record.sealed_log = None
        record.last_run = run = PluginRun(
            action=record.action,
            spec_revision=record.spec_revision,
            retries=record.retries,
            job_name=name,
        )
        await self.report(self._busy, "Creating the Job.")
        return run

    async def _finish(self, kube: KubeClient, run: PluginRun, pod: PluginPod) -> None:
        async def note(message: str, log_tail: str) -> None:
            self._keep_log(log_tail)
            await self.report(self._busy, message)

        outcome = await run_job(
            kube,
            namespace=self._namespace,
            name=run.job_name,
            pod_spec=pod.document(),
            backoff_limit=self._plugin.spec.backoff_limit,
            timeout=self._plugin.spec.timeout_seconds,
            labels=self._labels,
            on_progress=note,
        )
        self._keep_log(outcome.log_tail)
        run.finished_at, run.error = now(), None if outcome.succeeded else outcome.reason

    def _keep_log(self, tail: str) -> None:
        if tail:
            binding = log_binding(self._record.account_name, self._record.id)
            self._record.sealed_log = self._backend.keys.seal_bytes(tail.encode(), binding)

    async def _report_outcome(self, run: PluginRun) -> None:
        failed = PluginPhase.UNINSTALL_FAILED if self._is_leaving else PluginPhase.INSTALL_FAILED
        await self.report(failed if run.error else PluginPhase.INSTALLED, run.error or "")
