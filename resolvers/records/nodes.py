"""Relay's `Node`: every record by its id, and no other object under a record's id.

A client's store keeps one object for each `id`, and Relay selects every field `id` of type `ID`
unasked. So a type that only refers to a record gives the record's id another name.
"""

from functools import partial
from typing import Annotated

from entities.access.accounts import CreatingToken
from entities.access.permissions import ClusterAccessEntry
from entities.base import Document, Id, Model
from entities.built_clusters.cluster import Cluster
from entities.clouds.cloud import CloudResource
from entities.clusters.ids import id_as_cluster
from entities.events.fleet_summary import ExpiringCluster
from entities.kubeconfigs.credential import IssuedKubeconfig
from entities.problems.report import UnhealthyRecord
from entities.records.changes import RecordChange
from resolvers.kubeconfigs import FROM_GET
from resolvers.request.context import Call
from schema.fields import Fields, about
from schema.unions import AnyNode, as_type
from services.records import by_id
from services.records.kinds import shown

fields = Fields(nodes=set(by_id.MODELS))


@fields.query("node", AnyNode | None)
async def node(
    call: Call,
    id: Annotated[Id, about("The `id` of a record of any type.")],  # noqa: A002
) -> Document | None:
    """One record, as its own get or list shows it. Null if there is none that the caller sees."""
    find = partial(by_id.find, call.backend, call.caller)
    found: by_id.Found | None = await call.context.loader(by_id.find, find).load(id)
    if found is None:
        return None
    record = found.document
    if found.kind:
        selected = call.selected(at_any_depth=True)
        (record,) = await shown(call.backend, call.caller, found.kind, [record], selected)
    return as_type(found.model, record) | {FROM_GET: True}


@fields.on(Cluster, "id", Id)
def cluster_id(call: Call) -> str:
    """Unique, and never reused. For an attached cluster it is `Cluster:` and the `recordId`, which
    alone stands for the `BYOKCluster`."""
    return id_as_cluster(call.parent)


def _stored_id(call: Call) -> str | None:
    return call.parent.get("id")


def _rename_id(
    model: type[Model], name: str, returns: object, description: str, *, old: object = None
) -> None:
    """With `old`, `id` stays as a deprecated field of that type."""
    fields.on(model, name, returns, description=description)(_stored_id)
    if old is None:
        fields.hidden.add((model, "id"))
    else:
        reason = f"Use `{name}`. Relay's store takes any `id` for the object's own."
        fields.on(model, "id", old, description=description, deprecated=reason)(_stored_id)


fields.on(Cluster, "recordId", Id, description="Its id in events and summaries.")(_stored_id)
_rename_id(UnhealthyRecord, "recordId", Id, "The record's id.", old=str)
_rename_id(ExpiringCluster, "recordId", Id, "The cluster's id.", old=str)
_rename_id(ClusterAccessEntry, "recordId", Id | None, "The token's or the grant's id.")
_rename_id(CreatingToken, "recordId", Id, "The token's id. It may have been revoked since.")
_rename_id(IssuedKubeconfig, "recordId", Id, "The id that lists and revokes it.")
_rename_id(RecordChange, "recordId", Id | None, "The record's id.", old=str | None)
_rename_id(CloudResource, "cloudId", str, "The cloud's id or name for it.", old=str)
