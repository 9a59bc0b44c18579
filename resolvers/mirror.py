"""Mirrored objects: a list and a get for each kind, their links, and deleting a volume."""

from typing import Annotated, Any

from entities.base import Document, value_at
from entities.clusters.cluster import ClusterRecord, is_stale
from entities.errors import BadInput
from entities.mirror import kinds
from entities.mirror.kinds import MirroredKind
from entities.names import Line
from entities.records.kind import NAME
from entities.records.search import Search
from resolvers.clusters import cluster_of, link_to_cluster
from resolvers.request.arguments import ClusterName, Filters, Pagination, list_request
from resolvers.request.context import Call
from resolvers.request.links import neighbour, nested_list
from schema.connections import connection
from schema.fields import Fields, about
from services.mirror import reading, volumes
from services.records import listing

fields = Fields()

_ObjectName = Annotated[Line, about("The object's name.")]


def _serve(kind: MirroredKind[Any], filters: type[Search], short: str, on_cluster: str) -> None:
    link_to_cluster(fields, kind.model)
    nested_list(fields, ClusterRecord, on_cluster, kind, filters)
    _serve_list(kind, filters, f"infra_list{short}s")
    _serve_get(kind, f"infra_get{short}")
    _serve_staleness(kind)


def _serve_list(kind: MirroredKind[Any], filters: type[Search], name: str) -> None:
    description = f"The {kind.noun}s of one cluster, or of the whole fleet."

    @fields.query(name, connection(kind.model) | None, description=description)
    async def list_objects(
        call: Call,
        cluster_name: Annotated[Line | None, about("Leave it out for every cluster.")] = None,
        search: Filters[filters] = None,  # type: ignore[valid-type]
        pq: Pagination = None,
        pagination: Annotated[Pagination, about("Another name for `pq`.")] = None,
    ) -> Document:
        if pq and pagination:
            raise BadInput.at("pagination", "is another name for pq; give one of them")
        argument = "pq" if pq else "pagination"
        request = list_request(call, search, pq or pagination, argument, as_stored=True)
        page = await listing.page_in_cluster(call.store, call.caller, kind, request, cluster_name)
        return page | {"clusterName": cluster_name}


def _serve_get(kind: MirroredKind[Any], name: str) -> None:
    async def get_namespaced(
        call: Call,
        cluster_name: ClusterName,
        name: _ObjectName,
        namespace: Annotated[Line | None, about("Needed when the name alone is ambiguous.")] = None,
    ) -> Document:
        store, caller = call.store, call.caller
        return await reading.get_object(store, caller, kind, cluster_name, name, namespace)

    async def get(call: Call, cluster_name: ClusterName, name: _ObjectName) -> Document:
        return await get_namespaced(call, cluster_name, name)

    declare = fields.query(name, kind.model | None, description=f"One {kind.noun}.")
    declare(get_namespaced if kind.namespaced else get)


def _serve_staleness(kind: MirroredKind[Any]) -> None:
    @fields.on(kind.model, "stale", bool)
    async def stale(call: Call) -> bool:
        """True when this is the last known state, because the cluster is not being mirrored."""
        return is_stale(await cluster_of(call) or {}, kind.resource)

    @fields.on(connection(kind.model), "staleClusters", list[str])
    async def stale_clusters(call: Call) -> list[str]:
        """The clusters whose part of this list may be missing or out of date."""
        if (name := call.parent["clusterName"]) is None:
            return await reading.stale_clusters(call.store, call.caller, kind)
        return [name] if await stale(call) else []


_serve(kinds.NAMESPACES, kinds.SearchNamespaces, "Namespace", "namespaces")
_serve(kinds.VOLUMES, kinds.SearchPersistentVolumes, "PV", "pvs")
_serve(kinds.CLAIMS, kinds.SearchPersistentVolumeClaims, "PVC", "pvcs")
_serve(kinds.ATTACHMENTS, kinds.SearchVolumeAttachments, "VolumeAttachment", "volumeAttachments")
_serve(kinds.NODES, kinds.SearchNodes, "Node", "nodes")
_serve(kinds.PODS, kinds.SearchPods, "Pod", "pods")
_serve(kinds.SERVICES, kinds.SearchServices, "Service", "services")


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
    paths = {NAME: "spec.claimRef.name", kinds.NAMESPACE: "spec.claimRef.namespace"}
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
