"""Links between volumes, claims and attachments, and deleting a volume."""

from typing import Annotated

from entities.base import Document, value_at
from entities.mirror.kinds import (
    CLAIMS,
    NAMESPACE,
    VOLUMES,
    PersistentVolume,
    PersistentVolumeClaim,
    VolumeAttachment,
)
from entities.names import Line
from entities.records.kind import NAME
from resolvers.request.arguments import ClusterName
from resolvers.request.context import Call
from resolvers.request.links import neighbour
from schema.fields import Fields, about
from services.mirror import volumes

fields = Fields()


@fields.on(PersistentVolumeClaim, "volume", PersistentVolume | None)
async def volume_of_claim(call: Call) -> Document | None:
    """The volume that the claim is bound to, or asks for by name."""
    return await neighbour(call, VOLUMES, {NAME: "spec.volumeName"})


@fields.on(VolumeAttachment, "volume", PersistentVolume | None)
async def volume_of_attachment(call: Call) -> Document | None:
    """The volume that is attached."""
    return await neighbour(call, VOLUMES, {NAME: "spec.source.persistentVolumeName"})


@fields.on(PersistentVolume, "claim", PersistentVolumeClaim | None)
async def claim_of_volume(call: Call) -> Document | None:
    """The claim that the volume is bound to or reserved for."""
    paths = {NAME: "spec.claimRef.name", NAMESPACE: "spec.claimRef.namespace"}
    claim = await neighbour(call, CLAIMS, paths)
    # A released volume still names its old claim, and a new claim may have taken that name.
    uid = value_at(call.parent, "spec.claimRef.uid")
    return claim if claim and uid in (None, value_at(claim, "metadata.uid")) else None


@fields.mutation("infra_deletePV", bool)
async def delete_volume(
    call: Call, cluster_name: ClusterName, pv_name: Annotated[Line, about("The volume's name.")]
) -> bool:
    """Delete a volume in its cluster, unless it is bound. Its record goes once it is gone there."""
    backend, caller = call.context.backend, call.context.caller
    return await volumes.delete_volume(backend, caller, cluster_name, pv_name)
