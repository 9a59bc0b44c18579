"""The decisions that a restore leaves open: machines without a record, and held expiries."""

from typing import Annotated

from entities.base import Document
from entities.built_clusters.cluster import Cluster
from entities.clusters.shown_to_guests import IS_PARTIAL
from entities.machines.machine import Machine
from entities.machines.unrecorded import UnrecordedMachine
from entities.names import Line
from resolvers.node_pools import DestroyVolumes
from resolvers.request.arguments import ClusterName
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.machines import unrecorded as unrecorded_machines

fields = Fields()

MachineName = Annotated[Line, about("Its name in the cluster's `unrecordedMachines`.")]


@fields.on(Cluster, "expiryHeld", bool)
def expiry_held(call: Call) -> bool:
    """True while `expiresAt` is that of a restored backup. It may have been extended since, so it
    deletes nothing. Set another expiry, or delete the cluster."""
    held = call.parent.get("heldExpiry")
    return held is not None and held == call.parent.get("expiresAt")


@fields.on(Cluster, "unrecordedMachines", list[UnrecordedMachine])
async def unrecorded(call: Call) -> list[Document]:
    """Its machines that have no record, such as those newer than a restored backup. They keep
    running until somebody adopts or removes them, or deletes the cluster."""
    if IS_PARTIAL in call.parent:
        return []
    return await unrecorded_machines.list_unrecorded(call.store, call.caller, call.parent["id"])


@fields.mutation("infra_adoptUnrecordedMachine", Machine | None)
async def adopt(call: Call, cluster_name: ClusterName, name: MachineName) -> Document:
    """Make a machine that has no record part of its node pool or control plane again."""
    return await unrecorded_machines.adopt_machine(call.store, call.caller, cluster_name, name)


@fields.mutation("infra_removeUnrecordedMachine", Machine | None)
async def remove(
    call: Call, cluster_name: ClusterName, name: MachineName, destroy_volumes: DestroyVolumes = None
) -> Document:
    """Drain a machine that has no record, and end it with its disk. Until it has ended, it is
    listed as a machine that is being deleted. One that holds local volumes is `IN_USE` without
    `destroyVolumes`."""
    backend, caller = call.backend, call.caller
    return await unrecorded_machines.remove_machine(
        backend.connector, caller, cluster_name, name, destroy_volumes=bool(destroy_volumes)
    )
