"""Kubernetes' core objects: their lists, gets and links, and deleting a volume."""

from typing import Annotated

from entities.base import Document, value_at
from entities.mirror import kinds
from entities.mirror.descriptor import NAMESPACE
from entities.names import Line
from entities.records.kind import NAME
from resolvers.mirror.serving import serve
from resolvers.request.arguments import ClusterName
from resolvers.request.context import Call
from resolvers.request.links import neighbour, nested_list
from schema.fields import Fields, about
from services.mirror import volumes

fields = Fields()

serve(fields, kinds.NAMESPACES, kinds.SearchNamespaces, "Namespace", "namespaces")
serve(fields, kinds.VOLUMES, kinds.SearchPersistentVolumes, "PV", "pvs")
serve(fields, kinds.CLAIMS, kinds.SearchPersistentVolumeClaims, "PVC", "pvcs")
serve(
    fields,
    kinds.ATTACHMENTS,
    kinds.SearchVolumeAttachments,
    "VolumeAttachment",
    "volumeAttachments",
)
serve(fields, kinds.NODES, kinds.SearchNodes, "Node", "nodes")
serve(fields, kinds.PODS, kinds.SearchPods, "Pod", "pods")
serve(fields, kinds.SERVICES, kinds.SearchServices, "Service", "services")


@fields.on(kinds.PersistentVolumeClaim, "volume", kinds.PersistentVolume | None)
async def volume_of_claim(call: Call) -> Document | None:
    """The volume that the claim is bound to, or asks for by name."""
    return await neighbour(call, kinds.VOLUMES, {NAME: "spec.volumeName"})


@fields.on(kinds.VolumeAttachment, "volume", kinds.PersistentVolume | None)
async def volume_of_attachment(call: Call) -> Document | None:
    """The volume that is attached."""
    return await neighbour(call, kinds.VOLUMES, {NAME: "spec.source.persistentVolumeName"})


@fields.on(kinds.PersistentVolume, "claim", kinds.PersistentVolumeClaim | None)
async def claim_of_volume(call: Call) -> Document | None:
    """The claim that the volume is bound to or reserved for."""
    paths = {NAME: "spec.claimRef.name", NAMESPACE: "spec.claimRef.namespace"}
    claim = await neighbour(call, kinds.CLAIMS, paths)
    # A released volume still names its old claim, and a new claim may have taken that name.
    uid = value_at(call.parent, "spec.claimRef.uid")
    return claim if claim and uid in (None, value_at(claim, "metadata.uid")) else None


@fields.mutation("infra_deletePV", bool)
async def delete_volume(
    call: Call, cluster_name: ClusterName, pv_name: Annotated[Line, about("The volume's name.")]
) -> bool:
    """Delete a volume in its cluster, unless it is bound. Its record goes once it is gone there."""
    return await volumes.delete_volume(call.backend.connector, call.caller, cluster_name, pv_name)


def _on_node(node: Document) -> Document:
    return {"clusterName": node["clusterName"], "spec.nodeName": node["metadata"]["name"]}


nested_list(fields, kinds.Node, "pods", kinds.PODS, kinds.SearchPods, _on_node)


@fields.on(kinds.Pod, "node", kinds.Node | None)
@fields.on(kinds.VolumeAttachment, "node", kinds.Node | None)
async def node_of(call: Call) -> Document | None:
    """The node that `spec.nodeName` names."""
    return await neighbour(call, kinds.NODES, {NAME: "spec.nodeName"})
