"""What a prune must know of fleet releases: which releases they take over, and how many."""

from collections import Counter
from collections.abc import Sequence

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document, value_at
from entities.fleet_releases.fleet_release import FLEET_RELEASES, OWNER_ID
from entities.manifests.plan import Plan
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.releases.release import DEFAULT_NAMESPACE, RELEASES

OWNER_NAME = "fleetRelease.name"
_ADOPT, _NAMESPACE = "spec.adopt", "metadata.namespace"


async def left_to_fleets(
    store: Store, caller: Caller, plan: Plan, releases: Sequence[Document]
) -> set[str]:
    """The ids of those that a fleet release owns, or that a stored or planned one may adopt.

    Its selector plays no part: a mistyped one must not uninstall what it was meant to take over.
    """
    if not releases:
        return set()
    adopting = {NAME: In({value_at(each, NAME) for each in releases}), _ADOPT: True}
    stored = await store.records(FLEET_RELEASES, caller.scope).documents(adopting, ["metadata"])
    planned = [step.given for step in plan.steps if step.kind is RecordKind.FLEET_RELEASE]
    places = set(map(_place, [*stored, *(each for each in planned if value_at(each, _ADOPT))]))
    return {it["_id"] for it in releases if value_at(it, OWNER_NAME) or _place(it) in places}


async def clusters_of_fleets(
    store: Store, caller: Caller, fleets: Sequence[Document]
) -> Counter[str]:
    """By id, how many clusters a deletion would uninstall each from."""
    if not fleets:
        return Counter()
    named = {NAME: In({value_at(each, NAME) for each in fleets}), "markedForDeletion": False}
    releases = await store.records(RELEASES, caller.scope).documents(named, [OWNER_ID])
    return Counter(value_at(each, OWNER_ID) for each in releases)


def _place(record: Document) -> tuple[str, str]:
    return value_at(record, _NAMESPACE) or DEFAULT_NAMESPACE, value_at(record, NAME)
