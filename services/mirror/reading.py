"""Reading what was mirrored from clusters."""

from collections.abc import Collection
from typing import Any

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS, is_stale
from entities.errors import BadInput
from entities.mirror.descriptor import NAMESPACE, MirroredKind
from entities.records.kind import NAME
from services.records import records

_CANDIDATES_SHOWN = 20


async def get_object(
    store: Store,
    caller: Caller,
    kind: MirroredKind[Any],
    cluster: str,
    name: str,
    namespace: str | None = None,
    object_kind: str | None = None,
    resource: str | None = None,
) -> Document:
    key = {"clusterName": cluster, NAME: name} | ({NAMESPACE: namespace} if namespace else {})
    key |= {"kind": object_kind} if object_kind else {}
    key |= {"resource": resource} if resource else {}
    found = await store.records(kind, caller.scope).documents(key, limit=_CANDIDATES_SHOWN + 1)
    if not found:
        await records.get(store, caller, CLUSTERS, {NAME: cluster})
        raise records.missing(kind, caller.account, key)
    if len(found) > 1:
        namespaces = sorted({value_at(each, NAMESPACE) for each in found})
        if len(namespaces) == 1:
            kinds = " and a ".join(sorted(each["kind"] for each in found))
            raise BadInput.at("kind", f"is needed: a {kinds} are named {name!r}")
        shown = ", ".join(namespaces[:_CANDIDATES_SHOWN])
        more = " and more" if len(found) > _CANDIDATES_SHOWN else ""
        raise BadInput.at(
            "namespace", f"is needed: the {kind.noun} {name!r} exists in each of {shown}{more}"
        )
    return found[0]


async def stale_clusters(store: Store, caller: Caller, kind: MirroredKind[Any]) -> list[str]:
    return await stale_among(store, caller, kind.checks)


async def stale_among(
    store: Store, caller: Caller, checks: Collection[str], only: str | None = None
) -> list[str]:
    """The clusters, or the one named `only`, in which what any of these checks mirrors is stale."""
    parts = (f"status.checks.{each}.{part}" for each in checks for part in ("status", "reason"))
    where, fields = {} if only is None else {NAME: only}, [NAME, "lastOnlineAt", *parts]
    clusters = await store.records(CLUSTERS, caller.scope).documents(where, fields)
    return sorted(value_at(each, NAME) for each in clusters if is_stale(each, checks))
