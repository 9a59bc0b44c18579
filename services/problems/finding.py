"""Turns the troubles of single records into the fleet's problems."""

import asyncio
from collections.abc import Mapping

from adapters.mongo.problems import troubled_records
from adapters.mongo.store import Store
from entities.access.reach import CAUSE_WITHHELD, Reach
from entities.access.rules import Scope
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS, is_stale
from entities.mirror.descriptor import MirroredKind
from entities.mirror.kinds import NAMESPACES, PODS
from entities.mirror.storage_classes import STORAGE_CLASSES
from entities.mirror.warnings import WARNINGS
from entities.problems.diagnosis import DIAGNOSES
from entities.problems.finding import Finding
from entities.problems.report import Place, UnhealthyRecords, Unseen, UnseenCause
from entities.problems.unseen import unseen_in
from entities.records.kind import NAME
from entities.registry import RecordKind
from services.problems.claims import without_waiting_claims
from services.problems.jobs import add_exit_codes
from services.problems.releases import without_our_releases
from services.problems.warnings import add_causes
from services.problems.workloads import under_workloads
from services.records import records

_NEEDED = (*DIAGNOSES, STORAGE_CLASSES, WARNINGS)
_Clusters = Mapping[str, Document]


async def current_problems(
    store: Store, scope: Scope, place: Place
) -> tuple[list[Finding], _Clusters]:
    """With the clusters, by name, as far as `is_last_known` needs them."""
    clusters, rows = await asyncio.gather(
        _clusters(store, scope, place), troubled_records(store, scope, place)
    )
    found = [Finding.model_validate(each) for each in rows]
    found = await under_workloads(store, scope, found)
    found = await without_waiting_claims(store, scope.account, found, clusters)
    return await without_our_releases(store, scope, found), clusters


async def explain(store: Store, scope: Scope, problems: list[Finding]) -> None:
    """Adds to their reasons what other objects know."""
    await add_causes(store, scope, problems)
    await add_exit_codes(store, scope, problems)


async def find_problems(store: Store, scope: Scope, place: Place, limit: int) -> Document:
    found, clusters = await current_problems(store, scope, place)
    items = sorted(found, key=lambda each: (-each.since.timestamp(), each.id))[:limit]
    await explain(store, scope, items)
    for each in items:
        each.stale = is_last_known(each, clusters)
        if reach := scope.reach:
            each.reason = _for_guest(each, reach)
    unseen = _unseen(clusters, place, scope.reach)
    if not found:
        await _require_namespace(store, scope, place, unseen)
    return UnhealthyRecords(
        total=len(found),
        items=list(items),
        unseen_clusters=len(unseen),
        unseen=[part for parts in unseen[:limit] for part in parts],
    ).document()


async def _clusters(store: Store, scope: Scope, place: Place) -> _Clusters:
    checks = (f"status.checks.{check}" for kind in _NEEDED for check in kind.checks)
    fields = [
        NAME,
        "lastOnlineAt",
        *(f"{it}.{key}" for it in checks for key in ("status", "reason")),
    ]
    where = {NAME: place.cluster} if place.cluster else {}
    found = await store.records(CLUSTERS, scope).documents(where, fields)
    if place.cluster and not found:
        raise records.missing(CLUSTERS, scope.account, where)
    return {value_at(each, NAME): each for each in found}


def _unseen(clusters: _Clusters, place: Place, reach: Reach | None) -> list[list[Unseen]]:
    """For each cluster that has such parts. Only what could be in the answer counts."""
    everything = [check for kind in _NEEDED for check in kind.checks]
    in_namespaces = [check for kind in _NEEDED if kind.namespaced for check in kind.checks]
    found = []
    for name, cluster in sorted(clusters.items()):
        held = reach.namespaces.get(name) if reach else None
        if held is None or place.namespace in (None, *held):
            found.append(
                unseen_in(cluster, in_namespaces if held or place.namespace else everything)
            )
    return list(filter(None, found))


async def _require_namespace(
    store: Store, scope: Scope, place: Place, unseen: list[list[Unseen]]
) -> None:
    """A mistyped name must not pass for a healthy namespace."""
    causes = {part.cause for parts in unseen for part in parts}
    if place.namespace and causes <= {UnseenCause.WITHHELD}:
        where = place.query(NAMESPACES) or {}
        if not await store.records(NAMESPACES, scope).documents(where, ["id"], limit=1):
            raise records.missing(NAMESPACES, scope.account, where)


def is_last_known(problem: Finding, clusters: _Clusters) -> bool:
    kind = problem.kind.stored
    if not isinstance(kind, MirroredKind):
        return False
    checks = kind.checks_of(problem.object_kind) + (PODS.checks if problem.failing_pods else [])
    return is_stale(clusters.get(problem.cluster_name or "", {}), checks)


def _for_guest(problem: Finding, reach: Reach) -> str:
    if problem.kind is RecordKind.CLUSTER and problem.name not in reach.whole:
        return CAUSE_WITHHELD
    return reach.without_host_errors(problem.reason)
