"""Warnings, and their links with the objects that they are about."""

from typing import Any

from entities.base import Document, value_at
from entities.mirror import kinds, warnings
from entities.mirror.descriptor import NAMESPACE, MirroredKind
from entities.mirror.ingresses import INGRESSES
from entities.mirror.warnings import WARNINGS, SearchWarningEvents, WarningEvent
from entities.records.kind import NAME
from entities.records.status import CAPPED
from entities.workloads.kinds import WORKLOADS
from resolvers.clusters import cluster_of
from resolvers.mirror.serving import serve
from resolvers.request.context import Call
from resolvers.request.links import neighbour, nested_list
from schema.connections import connection
from schema.fields import Fields
from services.mirror.warnings import capped_clusters

fields = Fields()

serve(fields, WARNINGS, SearchWarningEvents, "WarningEvent", "warnings")


@fields.on(connection(WarningEvent), "cappedClusters", list[str])
async def capped(call: Call) -> list[str]:
    """The clusters that have had more warnings in the last hour than are stored."""
    if (name := call.parent["clusterName"]) is None:
        return await capped_clusters(call.store, call.caller)
    return [name] if value_at(await cluster_of(call) or {}, warnings.CHECK_REASON) == CAPPED else []


def _link(name: str, kind: MirroredKind[Any]) -> None:
    nested_list(
        fields, kind.model, "warnings", WARNINGS, SearchWarningEvents, warnings.warnings_about
    )
    paths = {
        NAME: warnings.OBJECT_NAME,
        NAMESPACE: warnings.OBJECT_NAMESPACE,
        "kind": warnings.OBJECT_KIND,
    }
    key = {own: its for own, its in paths.items() if own in kind.key}
    description = f"The {kind.noun} that it is about; null once that is gone or has been replaced."

    @fields.on(WarningEvent, name, kind.model | None, description=description)
    async def its_object(call: Call) -> Document | None:
        if value_at(call.parent, warnings.OBJECT_KIND) not in {each.kind for each in kind.sources}:
            return None
        found = await neighbour(call, kind, key)
        return found if found and warnings.is_about(call.parent, found) else None


_link("pod", kinds.PODS)
_link("workload", WORKLOADS)
_link("node", kinds.NODES)
_link("claim", kinds.CLAIMS)
_link("volume", kinds.VOLUMES)
_link("service", kinds.SERVICES)
_link("ingress", INGRESSES)
