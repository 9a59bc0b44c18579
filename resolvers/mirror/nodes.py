"""Links to and from nodes."""

from entities.base import Document
from entities.mirror.kinds import NODES, PODS, Node, Pod, SearchPods, VolumeAttachment
from entities.records.kind import NAME
from resolvers.request.context import Call
from resolvers.request.links import neighbour
from resolvers.request.nested_lists import nested_list
from schema.fields import Fields

fields = Fields()


def _on_node(node: Document) -> Document:
    return {"clusterName": node["clusterName"], "spec.nodeName": node["metadata"]["name"]}


nested_list(fields, Node, "pods", PODS, SearchPods, _on_node)


@fields.on(Pod, "node", Node | None)
@fields.on(VolumeAttachment, "node", Node | None)
async def node_of(call: Call) -> Document | None:
    """The node that `spec.nodeName` names."""
    return await neighbour(call, NODES, {NAME: "spec.nodeName"})
