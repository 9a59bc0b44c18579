"""The fields that every mirrored kind has."""

from typing import Annotated, Any

from entities.base import Document
from entities.clusters.cluster import ClusterRecord, is_stale
from entities.errors import BadInput
from entities.mirror.descriptor import MirroredKind
from entities.names import Line
from entities.records.search import Search
from resolvers.clusters import cluster_of, link_to_cluster
from resolvers.request.arguments import ClusterName, Filters, Pagination, list_request
from resolvers.request.context import Call
from resolvers.request.links import nested_list
from schema.connections import connection
from schema.fields import Fields, about
from services.mirror import reading
from services.records import listing

_ObjectName = Annotated[Line, about("The object's name.")]


def serve(
    fields: Fields,
    kind: MirroredKind[Any],
    filters: type[Search],
    short: str,
    on_cluster: str,
    plural: str = "",
    *,
    with_get: bool = True,
) -> None:
    """`short` names the kind in root fields, and `on_cluster` is its list on a cluster."""
    link_to_cluster(fields, kind.model)
    nested_list(fields, ClusterRecord, on_cluster, kind, filters)
    _serve_list(fields, kind, filters, f"infra_list{plural or short + 's'}")
    if with_get:
        _serve_get(fields, kind, f"infra_get{short}")
    _serve_staleness(fields, kind)


def _serve_list(fields: Fields, kind: MirroredKind[Any], filters: type[Search], name: str) -> None:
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


def _serve_get(fields: Fields, kind: MirroredKind[Any], name: str) -> None:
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


def _serve_staleness(fields: Fields, kind: MirroredKind[Any]) -> None:
    @fields.on(kind.model, "stale", bool)
    async def stale(call: Call) -> bool:
        """True when this is the last known state, because the cluster is not being mirrored."""
        return is_stale(await cluster_of(call) or {}, kind.checks_of(call.parent.get("kind")))

    @fields.on(connection(kind.model), "staleClusters", list[str])
    async def stale_clusters(call: Call) -> list[str]:
        """The clusters whose part of this list may be missing or out of date."""
        if (name := call.parent["clusterName"]) is None:
            return await reading.stale_clusters(call.store, call.caller, kind)
        return [name] if await stale(call) else []
