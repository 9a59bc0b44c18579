"""Reporting machines that have no record, and creating one to adopt or remove them."""

from dataclasses import dataclass

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.built_clusters.cluster import MANAGED_CLUSTERS, Cluster
from entities.clouds.cloud import Instance, InstanceState
from entities.clouds.site import SITES, Site, site_at
from entities.errors import Conflict, NotFound
from entities.events.event import AuditAction
from entities.machines.local_volumes import CONSENT
from entities.machines.machine import (
    INSTANCE_ID_LABEL,
    MACHINES,
    Machine,
    MachinePhase,
    MachineRole,
    MachineSpec,
    Members,
)
from entities.machines.unrecorded import UnrecordedMachine, unrecorded_machines
from entities.mirror.kinds import NODES
from entities.node_pools.pool import NODE_POOLS
from entities.records.conditions import NotIn
from entities.records.kind import LABEL_TERMS, NAME
from entities.records.record import Metadata
from services.clouds.sites import hold_sites, sites_of
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import machines_of, retire
from services.machines.local_volumes import require_no_volumes
from services.records import records


@dataclass(frozen=True)
class _Found:
    cluster: Cluster
    sites: list[Site]
    machines: list[Machine]
    site: Site
    instance: Instance
    report: UnrecordedMachine


async def unrecorded_in(
    store: Store, cluster: Cluster, sites: list[Site], machines: list[Machine]
) -> list[UnrecordedMachine]:
    where = {
        "clusterName": cluster.metadata.name,
        NAME: NotIn([each.metadata.name for each in machines]),
        LABEL_TERMS: INSTANCE_ID_LABEL,
    }
    nodes = await store.records(NODES, cluster.account_name).documents(where)
    return unrecorded_machines(sites, machines, nodes)


async def list_unrecorded(store: Store, caller: Caller, cluster_id: str) -> list[Document]:
    cluster = await store.records(MANAGED_CLUSTERS, caller.scope).get({"_id": cluster_id})
    if cluster is None:
        return []
    sites, machines = await sites_of(store, cluster), await machines_of(store, cluster)
    return [each.document() for each in await unrecorded_in(store, cluster, sites, machines)]


async def adopt_machine(store: Store, caller: Caller, cluster_name: str, name: str) -> Document:
    caller.require(Action.RECOVER_MACHINE, cluster_name)

    async def adopt(tx: Store) -> Document:
        found = await _find(tx, caller, cluster_name, name)
        if not (found.report.has_node and found.instance.state is InstanceState.RUNNING):
            raise Conflict(
                f"{name} is not running as a node of the cluster, so it would be replaced as "
                "lost. Start it and wait for its node, or remove it."
            )
        if found.report.role is MachineRole.CONTROL_PLANE:
            machine = _record(caller, found, found.cluster.spec.control_plane, None)
            await _retire_predecessor(tx, found)
        else:
            machine = _record(caller, found, await _pools_spec(tx, found), found.report.pool_name)
        return await records.create(tx, caller, MACHINES, machine, message="It was adopted.")

    return await store.transaction(adopt)


async def remove_machine(
    connector: ClusterConnector,
    caller: Caller,
    cluster_name: str,
    name: str,
    *,
    destroy_volumes: bool,
) -> Document:
    caller.require(Action.RECOVER_MACHINE, cluster_name)

    async def remove(tx: Store) -> Document:
        found = await _find(tx, caller, cluster_name, name)
        update = {"role": found.report.role, "place": found.site.place}
        spec = found.cluster.spec.control_plane.model_copy(update=update)
        machine = _record(caller, found, spec, None)
        machine.removal_requested, machine.may_destroy_volumes = True, destroy_volumes
        mutation = "infra_removeUnrecordedMachine"
        await require_no_volumes(connector, tx, found.cluster, machine, mutation)
        machine = machine.model_copy(update={"marked_for_deletion": True}).revised(caller.author)
        await tx.records(MACHINES, caller.scope).insert(machine)
        subject, message = machine.document(), CONSENT if destroy_volumes else ""
        await records.audit(tx, caller, AuditAction.DELETE, MACHINES, subject, message=message)
        return machine.document()

    return await connector.store.transaction(remove)


async def _find(tx: Store, caller: Caller, cluster_name: str, name: str) -> _Found:
    cluster = await records.load_for_update(
        tx, caller, MANAGED_CLUSTERS, {NAME: cluster_name}, None
    )
    sites, machines = await hold_sites(tx, cluster), await machines_of(tx, cluster)
    reports = await unrecorded_in(tx, cluster, sites, machines)
    if (report := next((each for each in reports if each.name == name), None)) is None:
        raise NotFound(
            f"The cluster {cluster_name!r} has no such machine without a record. Its field "
            "unrecordedMachines lists them."
        )
    for site in sites:
        if instance := site.instance(name):
            # Conflicts with retiring the site as unused.
            await tx.records(SITES, caller.scope).set({"_id": site.id}, {})
            return _Found(cluster, sites, machines, site, instance, report)
    raise Conflict(
        f"No cloud account and region of the cluster shows the instance of {name}. If it runs, "
        f"create its node pool in {report.region} again. If it has ended, delete its node with "
        "kubectl."
    )


async def _pools_spec(tx: Store, found: _Found) -> MachineSpec:
    name, pool_name = found.instance.name, found.report.pool_name
    pool = await tx.records(NODE_POOLS, found.cluster.account_name).get(
        found.cluster.contents() | {NAME: pool_name, "markedForDeletion": False}
    )
    if pool is None or site_at(found.sites, pool.place) is not found.site:
        raise Conflict(
            f"{name} belongs to the node pool {pool_name!r} in {found.site.place.region}, which "
            "is not on record. Create that pool again, with minCount: 0."
        )
    size = next((each for each in pool.sizes if each.name == found.instance.instance_type), None)
    if size is None:
        raise Conflict(
            f"{name} is a {found.instance.instance_type}, which the node pool {pool_name!r} does "
            "not use. Create the pool again as it was, or remove the machine."
        )
    staying = sum(
        each.pool_name == pool_name and not each.marked_for_deletion for each in found.machines
    )
    if staying >= pool.spec.max_count:
        raise Conflict(
            f"The node pool {pool_name!r} is full, and would end a machine to make room. First "
            f"raise its maxCount to {staying + 1}."
        )
    return pool.machine_spec(size)


async def _retire_predecessor(tx: Store, found: _Found) -> None:
    """The member that it replaced would otherwise count against the quorum for ever."""
    for machine in Members(found.machines).all:
        has_ended = machine.joined_at and found.site.instance(machine.metadata.name) is None
        if has_ended and not machine.marked_for_deletion:
            return await retire(tx, machine)
    return None


def _record(caller: Caller, found: _Found, spec: MachineSpec, pool_name: str | None) -> Machine:
    instance, moment = found.instance, now()
    actual = {"zone": instance.zone, "instance_type": instance.instance_type}
    return Machine(
        **records.envelope_in(found.cluster, instance.name, caller.author),
        metadata=Metadata(name=instance.name),
        pool_name=pool_name,
        spec=spec.model_copy(update=actual),
        phase=MachinePhase.RUNNING,
        instance_id=instance.id,
        private_address=instance.private_address,
        public_address=instance.public_address,
        joined_at=moment,
        launch_requested_at=moment,
        secret_given_at=moment,
        was_listed=True,
    )
