"""Keeps an installation for each cluster that a plugin targets, and sums their phases up.

It never calls a cluster: each installation has its own worker, so a dead cluster delays no other.
"""

from collections import Counter
from functools import partial

from adapters.mongo.store import Store
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.hosted_clusters.cluster import PROCESS_CLUSTERS
from entities.names import some_of
from entities.plugins.installation import (
    FAILED_PHASES,
    INSTALLATIONS,
    ClusterPluginInstallation,
    PluginPhase,
)
from entities.plugins.plugin import PLUGINS, ClusterPlugin, PluginAction, PluginSummary
from entities.records.conditions import In, none_of
from entities.records.kind import NAME
from entities.records.record import SYSTEM
from entities.records.status import CheckMeta
from services.backend import Backend
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, failed, passed, running

_TARGETS, _JOBS = "targets", "jobs"
_STEPS = (
    CheckMeta(name=_TARGETS, title="Find the clusters"),
    CheckMeta(name=_JOBS, title="Run the Job on each cluster"),
)
_CLUSTER_FIELDS = (NAME, "metadata.labels", "clusterUID")
_INSTALLATION_FIELDS = ("clusterId", "clusterUid", "action", "specRevision", "phase")
_BUSY = (PluginPhase.PENDING, PluginPhase.INSTALLING, PluginPhase.UNINSTALLING)
_STUCK = (*FAILED_PHASES, PluginPhase.UNREACHABLE)
_BATCH = 100
_EXAMPLES = 3
_FORCE = (
    "To delete the plugin without uninstalling it there, "
    "call infra_deleteClusterPlugin with force: true."
)


def plugin_reconciler(backend: Backend) -> Reconciler[ClusterPlugin]:
    reconcile = partial(_reconcile, backend.store)
    return Reconciler(PLUGINS, reconcile, interruptible=False, follows={CLUSTERS: "clusterName"})


async def _reconcile(store: Store, job: Job[ClusterPlugin]) -> float | None:
    plugin, account = job.record, job.record.account_name
    allowed = {} if plugin.is_operators else none_of(PROCESS_CLUSTERS.subset)
    clusters = await store.records(CLUSTERS, account).documents(
        {"markedForDeletion": False, **allowed}, _CLUSTER_FIELDS
    )
    found = await store.records(INSTALLATIONS, account).documents(
        {"pluginId": plugin.id}, _INSTALLATION_FIELDS
    )
    if plugin.marked_for_deletion and not found:
        await job.forget()
        return None
    targets = _targets(plugin, clusters)
    phases, changes = _plan(plugin, clusters, targets, found)
    for start in range(0, len(changes), _BATCH):
        await job.act(partial(_assign, plugin, targets, changes[start : start + _BATCH]))

    plugin.summary = PluginSummary(total=phases.total(), **phases)
    steps = Steps(plugin, _STEPS)
    steps.report(_TARGETS, passed(_describe_targets(plugin, targets)))
    await _report_jobs(store, plugin, steps, phases)
    await job.publish()
    return _pause(phases)


def _targets(plugin: ClusterPlugin, clusters: list[Document]) -> dict[str, str]:
    """The targeted clusters' names, by id."""
    matches = plugin.spec.targets.matcher()
    return {
        cluster["_id"]: metadata["name"]
        for cluster in ([] if plugin.marked_for_deletion else clusters)
        if matches((metadata := cluster["metadata"])["name"], metadata.get("labels"))
    }


def _wanted(plugin: ClusterPlugin, *, targeted: bool) -> tuple[PluginAction, int]:
    action = PluginAction.INSTALL if targeted else PluginAction.UNINSTALL
    return action, plugin.revision_of(action)


def _plan(
    plugin: ClusterPlugin, clusters: list[Document], targets: dict[str, str], found: list[Document]
) -> tuple[Counter[str], list[str]]:
    """The count of each phase, and the ids of the clusters whose installation must be written."""
    uids = {cluster["_id"]: cluster.get("clusterUID") for cluster in clusters}
    present = {each["clusterId"] for each in found}
    changes = [cluster_id for cluster_id in targets if cluster_id not in present]
    phases: Counter[str] = Counter()
    for each in found:
        cluster_id, phase = each["clusterId"], each["phase"]
        is_rebuilt = each.get("clusterUid") not in (None, uids.get(cluster_id))
        wanted = _wanted(plugin, targeted=cluster_id in targets)
        if (each["action"], each["specRevision"]) != wanted:
            changes.append(cluster_id)
        elif is_rebuilt and phase != PluginPhase.UNREACHABLE:
            phases[PluginPhase.PENDING] += 1
        else:
            phases[phase] += 1
    phases[PluginPhase.PENDING] += len(changes)
    return phases, changes


async def _assign(
    plugin: ClusterPlugin, targets: dict[str, str], cluster_ids: list[str], tx: Store
) -> None:
    installations = tx.records(INSTALLATIONS, plugin.account_name)
    found = await installations.all({"pluginId": plugin.id, "clusterId": In(cluster_ids)})
    known, written = {each.cluster_id: each for each in found}, []
    for cluster_id in cluster_ids:
        action, revision = _wanted(plugin, targeted=cluster_id in targets)
        if installation := known.get(cluster_id):
            installation.action, installation.spec_revision = action, revision
            written.append(installation.revised(SYSTEM))
        elif cluster_id in targets:
            written.append(
                ClusterPluginInstallation(
                    account_name=plugin.account_name,
                    display_name=f"{plugin.metadata.name} on {targets[cluster_id]}",
                    created_by=SYSTEM,
                    plugin_name=plugin.metadata.name,
                    plugin_id=plugin.id,
                    cluster_name=targets[cluster_id],
                    cluster_id=cluster_id,
                    action=action,
                    spec_revision=revision,
                )
            )
    await installations.replace(written)


def _describe_targets(plugin: ClusterPlugin, targets: dict[str, str]) -> str:
    if plugin.marked_for_deletion:
        return "None: the plugin is being deleted."
    absent = sorted(set(plugin.spec.targets.cluster_names or ()) - set(targets.values()))
    text = f"It targets {_clusters(len(targets))}."
    if absent:
        text += f" Named, but not attached: {some_of(absent, _EXAMPLES)}."
    return text


async def _report_jobs(
    store: Store, plugin: ClusterPlugin, steps: Steps, phases: Counter[str]
) -> None:
    total = _clusters(phases.total())
    if worst := next((phase for phase in _STUCK if phases[phase]), None):
        examples = await store.records(INSTALLATIONS, plugin.account_name).documents(
            {"pluginId": plugin.id, "phase": worst}, ("clusterName", "message"), _EXAMPLES
        )
        lines = [f"Stuck on {sum(phases[phase] for phase in _STUCK)} of {total}."]
        lines += sorted(f"{each['clusterName']}: {each['message']}" for each in examples)
        lines += [_FORCE] if plugin.marked_for_deletion else []
        steps.report(_JOBS, failed("\n".join(lines), worst.name))
    elif busy := sum(phases[phase] for phase in _BUSY):
        steps.report(_JOBS, running(f"In progress on {busy} of {total}."))
    else:
        steps.report(_JOBS, passed(f"Installed on {total}."))


def _pause(phases: Counter[str]) -> float | None:
    """The phases are read again while they can move by themselves; a larger fleet, less often.

    Having each installation write to its plugin would make them all conflict.
    """
    pace = max(0.5, phases.total() / 200)
    if any(phases[phase] for phase in _BUSY):
        return pace
    # An uninstall that a caller gives up on changes nothing but its own record.
    if phases[PluginPhase.UNREACHABLE] or phases[PluginPhase.UNINSTALL_FAILED]:
        return 6 * pace
    return None


def _clusters(count: int) -> str:
    return "1 cluster" if count == 1 else f"{count} clusters"
