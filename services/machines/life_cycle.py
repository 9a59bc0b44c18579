"""Machines. Clusters and node pools add and retire them; callers only read them."""

from collections.abc import Mapping, Sequence
from typing import Any

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.built_clusters.cluster import Cluster
from entities.clouds.site import SITES, Site
from entities.clusters.cluster import CLUSTERS
from entities.kubernetes.scheduling import Taint
from entities.machines.machine import (
    MACHINES,
    Machine,
    MachinePhase,
    MachineRole,
    MachineSpec,
    new_machine_name,
)
from entities.machines.outdated import joining_version
from entities.records.conditions import Not
from entities.records.kind import NAME, Kind
from entities.records.record import SYSTEM, Metadata
from services.clouds.sites import ensure_site
from services.records import listing, records
from services.records.listing import ListRequest


async def list_machines(
    store: Store, caller: Caller, cluster_name: str | None, request: ListRequest
) -> Document:
    if cluster_name is None:
        return await listing.page(store, caller, MACHINES, request)
    await records.get(store, caller, CLUSTERS, {NAME: cluster_name})
    return await listing.page(store, caller, MACHINES, request, {"clusterName": cluster_name})


def console_tail(caller: Caller, machine: Document) -> str | None:
    may_read = caller.may(Action.READ_BOOT_LOGS, machine.get("clusterName"))
    return machine.get("consoleTail") if may_read else None


async def machines_of(
    store: Store, cluster: Cluster, where: Document | None = None
) -> list[Machine]:
    return await store.records(MACHINES, cluster.account_name).all(
        cluster.contents() | (where or {})
    )


async def control_plane_of(store: Store, cluster: Cluster) -> list[Machine]:
    return await machines_of(store, cluster, {"spec.role": MachineRole.CONTROL_PLANE})


async def add_machine(
    tx: Store,
    cluster: Cluster,
    spec: MachineSpec,
    *,
    pool_name: str | None = None,
    founds_cluster: bool = False,
    replaces: Machine | None = None,
) -> Machine:
    """Record a machine, and its site and zone if they are new."""
    if founds_cluster or (replaces and replaces.is_control_plane):
        version = cluster.spec.version
    else:
        version = joining_version(cluster, spec.role, await control_plane_of(tx, cluster))
    site = await ensure_site(tx, cluster, spec.place, [spec.zone])
    # Conflicts with retiring the site as unused.
    await tx.records(SITES, cluster.account_name).set({"_id": site.id}, {})
    name = new_machine_name(cluster.metadata.name, pool_name)
    machine = Machine(
        **records.envelope_in(cluster, name),
        metadata=Metadata(name=name),
        pool_name=pool_name,
        spec=spec,
        version=version,
        replaces=replaces.metadata.name if replaces else None,
        founds_cluster=founds_cluster,
    )
    await tx.records(MACHINES, cluster.account_name).insert(machine)
    return machine


async def respec_machine(
    tx: Store, machine: Machine, labels: Mapping[str, str], taints: Sequence[Taint]
) -> None:
    """Change the labels and taints of its node. If nothing differs, the version stays."""
    change = {"node_labels": dict(labels), "node_taints": list(taints)}
    if (spec := machine.spec.model_copy(update=change)) != machine.spec:
        await _revise(tx, machine, {"spec": spec})


async def retire(
    tx: Store, record: Machine | Site, *, destroy_volumes: bool = False, is_requested: bool = False
) -> None:
    """A machine that is already being removed can still get consent, or a caller's request."""
    if isinstance(record, Site):
        await _revise(tx, record, {"marked_for_deletion": True})
        return
    machines = tx.records(MACHINES, record.account_name)
    if before := await machines.get({"_id": record.id}):
        after = before.model_copy(update={"marked_for_deletion": True})
        after.may_destroy_volumes |= destroy_volumes or before.is_broken
        after.removal_requested |= is_requested
        if after != before:
            await machines.save(before, after.revised(SYSTEM))


async def retire_replaced(tx: Store, cluster: Cluster, machine: Machine) -> None:
    """Its removal still stops at local volumes, unless a caller has agreed to lose them."""
    has_consent = machine.metadata.name in cluster.may_destroy_volumes_on
    change = {"marked_for_deletion": True, "is_replaced": True, "may_destroy_volumes": has_consent}
    await _revise(tx, machine, change)


async def abandon(tx: Store, machine: Machine) -> None:
    """End it without a drain, also if its removal has begun. Its volumes are lost."""
    machines = tx.records(MACHINES, machine.account_name)
    if before := await machines.get({"_id": machine.id, "isAbandoned": Not(True)}):
        change = {"marked_for_deletion": True, "is_abandoned": True, "may_destroy_volumes": True}
        await machines.save(before, before.model_copy(update=change).revised(SYSTEM))


async def reinstate(tx: Store, machine: Machine) -> None:
    """Cancel a machine's removal. Its node must not be left cordoned."""
    machines = tx.records(MACHINES, machine.account_name)
    if before := await machines.get({"_id": machine.id, "isAbandoned": Not(True)}):
        phase = MachinePhase.RUNNING if before.joined_at else MachinePhase.JOINING
        change = {"marked_for_deletion": False, "was_cordoned": False, "phase": phase}
        after = before.model_copy(update=change | {"is_replaced": False}).revised(SYSTEM)
        after.metadata.deletion_timestamp = None
        await machines.save(before, after)


async def resume(tx: Store, record: Machine | Site) -> None:
    """Retry a machine or site that has failed permanently."""
    await _revise(tx, record, {})


async def _revise(tx: Store, record: Machine | Site, change: Document) -> None:
    """Write the record's next version, unless it is deleted or being deleted."""
    kind: Kind[Any] = MACHINES if isinstance(record, Machine) else SITES
    stored = tx.records(kind, record.account_name)
    if before := await stored.get({"_id": record.id, "markedForDeletion": False}):
        await stored.save(before, before.model_copy(update=change).revised(SYSTEM))
