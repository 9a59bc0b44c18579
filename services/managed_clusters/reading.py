"""Retrying and reading managed clusters."""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.admission.answers import shown_reports
from entities.base import Document, value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS, ClusterPhase
from entities.built_clusters.spec import ClusterSpec
from entities.clouds.providers import CloudProvider
from entities.errors import Conflict
from entities.events.event import AuditAction
from entities.machines.machine import MACHINES, MachinePhase, Members
from entities.machines.unrecorded import unrecorded_control_plane
from entities.records.kind import NAME
from entities.records.status import SyncState
from services.clouds.sites import sites_of
from services.machines.life_cycle import console_tail, machines_of, resume, retire
from services.records import records


async def retry_cluster(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.CHANGE_CLUSTER, name)

    async def retry(tx: Store) -> Document:
        before = await records.load_for_update(tx, caller, MANAGED_CLUSTERS, {NAME: name}, None)
        machines = await machines_of(tx, before)
        members = Members(machines)
        sites = await sites_of(tx, before)
        is_known = not any(unrecorded_control_plane(each, machines) for each in sites)
        if before.founded_at and is_known and not members.can_have_quorum:
            raise Conflict(
                f"The cluster {name!r} has lost its control plane, and its state with it. "
                "A retry cannot bring that back: delete the cluster and create it again."
            )
        for site in sites:
            if site.sync_status.state is SyncState.ERRORED_AT_AGENT:
                await resume(tx, site)
        for machine in machines:
            # Once there is an etcd, only the reconciler takes members out of it.
            if machine.is_control_plane and (before.founded_at or machine.joined_at):
                continue
            if machine.phase in (MachinePhase.FAILED, MachinePhase.LOST):
                await retire(tx, machine)
        after = before.model_copy(update={"replaced_at": None}, deep=True).revised(caller.author)
        if after.status.phase is ClusterPhase.FAILED:
            after.status.enter(ClusterPhase.PROVISIONING, "Trying again.")
        await tx.records(MANAGED_CLUSTERS, caller.scope).save(before, after)
        await records.audit(tx, caller, AuditAction.RETRY, MANAGED_CLUSTERS, after.document())
        return after.document()

    return await store.transaction(retry)


def spec_of(cluster: Document) -> Document:
    spec: Document = cluster["spec"]
    if spec["cloudProvider"] != CloudProvider.BYOK:
        return spec
    attached = ClusterSpec(account_name=cluster["accountName"], cloud_provider=CloudProvider.BYOK)
    return attached.document()


async def status_of(store: Store, caller: Caller, cluster: Document) -> Document:
    """With the console output of a machine that failed the cluster, for those who may see it."""
    status: Document = cluster["status"] | shown_reports(cluster["status"].get("plugins"))
    if not (culprit := status.get("culprit")):
        return status
    key = {"clusterName": value_at(cluster, NAME), NAME: culprit["machine"]}
    found = await store.records(MACHINES, caller.scope).documents(key, ["consoleTail"])
    check = status["checks"].get(culprit["check"])
    if not (found and check and (tail := console_tail(caller, found[0]))):
        return status
    text = f"{check['error']}\nThe end of its console output:\n{tail}"
    shown = {culprit["check"]: check | {"message": text, "error": text}}
    return status | {"checks": status["checks"] | shown}
