"""The objects that mirror rules keep."""

from functools import partial
from typing import Annotated

from entities.base import Document
from entities.clusters.cluster import is_stale
from entities.mirror_rules.resource import RESOURCES, Resource, SearchResources
from entities.mirror_rules.rule import ResourceName
from entities.names import Line
from entities.records.kind import CLUSTER_NAME
from resolvers.clusters import cluster_of, link_to_cluster
from resolvers.request.arguments import ClusterName, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.mirror import reading
from services.mirror_rules import resources

fields = Fields()

link_to_cluster(fields, Resource)


@fields.query("infra_listResources", connection(Resource) | None)
async def list_resources(
    call: Call,
    cluster_name: Annotated[Line | None, about("Leave it out for every cluster.")] = None,
    search: Filters[SearchResources] = None,
    pagination: Pagination = None,
) -> Document:
    """The objects that mirror rules keep. A resource that no rule names is `NOT_FOUND`."""
    request = list_request(call, search, pagination, as_stored=True)
    page = await resources.list_resources(call.store, call.caller, request, cluster_name)
    return page | {CLUSTER_NAME: cluster_name, "resources": search and search.named_resources()}


@fields.query("infra_getResource", Resource | None)
async def get_resource(
    call: Call,
    cluster_name: ClusterName,
    resource: Annotated[ResourceName, about("Such as `certificates.cert-manager.io`.")],
    name: Annotated[Line, about("The object's name.")],
    namespace: Annotated[Line | None, about("Needed when the name alone is ambiguous.")] = None,
) -> Document:
    """One object that a mirror rule keeps."""
    return await reading.get_object(
        call.store, call.caller, RESOURCES, cluster_name, name, namespace, resource=resource
    )


@fields.on(Resource, "stale", bool)
async def stale(call: Call) -> bool:
    """True when this is the last known state, because the resource is not being mirrored."""
    if is_stale(await cluster_of(call) or {}, RESOURCES.checks):
        return True
    load = partial(resources.are_current, call.store, call.caller)
    return not await call.context.loader(resources.are_current, load).load(call.parent["mirrorId"])


@fields.on(connection(Resource), "staleClusters", list[str])
async def stale_clusters(call: Call) -> list[str]:
    """The clusters whose part of this list may be missing or out of date."""
    return await resources.stale_clusters(call.store, call.caller, _extent(call))


@fields.on(connection(Resource), "cappedClusters", list[str])
async def capped_clusters(call: Call) -> list[str]:
    """The clusters in which a limit keeps objects or values out of this list."""
    return await resources.capped_clusters(call.store, call.caller, _extent(call))


def _extent(call: Call) -> resources.Extent:
    return resources.Extent(call.parent[CLUSTER_NAME], call.parent["resources"])
