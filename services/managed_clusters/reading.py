"""Retrying and reading managed clusters."""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.admission.answers import shown_reports
from entities.base import Document, value_at
from entities.built_clusters.cluster import Cluster
from entities.built_clusters.spec import ClusterSpec
from entities.built_clusters.upgrade import CONTROL_PLANE_STEP
from entities.clouds.providers import CloudProvider
from entities.clusters.shown_to_guests import IS_PARTIAL
from entities.errors import Conflict
from entities.machines.machine import MACHINES, MachinePhase, Members
from entities.machines.unrecorded import unrecorded_control_plane
from entities.records.kind import NAME
from entities.records.status import SyncState
from services.clouds.sites import sites_of
from services.machines.life_cycle import console_tail, machines_of, resume, retire


async def retry_parts(tx: Store, cluster: Cluster) -> None:
    """Resume its failed sites, and retire its failed machines."""
    machines = await machines_of(tx, cluster)
    members = Members(machines)
    sites = await sites_of(tx, cluster)
    is_known = not any(unrecorded_control_plane(each, machines) for each in sites)
    if cluster.founded_at and is_known and not members.can_have_quorum:
        raise Conflict(
            f"The cluster {cluster.metadata.name!r} has lost its control plane, and its state with "
            "it. A retry cannot bring that back: call infra_restoreCluster, or delete the cluster "
            "and create it again."
        )
    for site in sites:
        if site.sync_status.state is SyncState.ERRORED_AT_AGENT:
            await resume(tx, site)
    for machine in machines:
        # Once there is an etcd, only the reconciler takes members out of it.
        if machine.is_control_plane and (cluster.founded_at or machine.joined_at):
            continue
        if machine.phase in (MachinePhase.FAILED, MachinePhase.LOST):
            await retire(tx, machine)


def spec_of(cluster: Document) -> Document:
    spec: Document = cluster["spec"]
    if spec["cloudProvider"] != CloudProvider.BYOK and IS_PARTIAL not in cluster:
        return spec
    return ClusterSpec.model_validate(spec | {"accountName": cluster["accountName"]}).document()


async def status_of(store: Store, caller: Caller, cluster: Document) -> Document:
    """With the console output of a machine that failed the cluster, for those who may see it."""
    status: Document = cluster["status"] | shown_reports(cluster["status"].get("plugins"))
    tail = value_at(cluster, "upgrade.failure.console")
    if tail and caller.may(Action.READ_BOOT_LOGS, value_at(cluster, NAME)):
        status = _with_console(status, CONTROL_PLANE_STEP, tail)
    if not (culprit := status.get("culprit")):
        return status
    key = {"clusterName": value_at(cluster, NAME), NAME: culprit["machine"]}
    found = await store.records(MACHINES, caller.scope).documents(key, ["consoleTail"])
    return _with_console(
        status, culprit["check"], console_tail(caller, found[0]) if found else None
    )


def _with_console(status: Document, name: str, tail: str | None) -> Document:
    check = status["checks"].get(name)
    if not (check and check["error"] and tail):
        return status
    text = f"{check['error']}\nThe end of its console output:\n{tail}"
    return status | {"checks": status["checks"] | {name: check | {"message": text, "error": text}}}
