"""Reading the objects that rules have mirrored."""

from collections.abc import Sequence
from typing import NamedTuple

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.errors import BadInput, NotFound, Violation
from entities.mirror_rules.paths import is_within
from entities.mirror_rules.resource import RESOURCE, RESOURCES, SearchResources
from entities.mirror_rules.resource_mirror import (
    CURRENT_STATES,
    RESOURCE_MIRRORS,
    ResourceMirrorState,
)
from entities.mirror_rules.rule import MIRROR_RULES, MirrorRule
from entities.names import some_of
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME
from services.mirror.reading import stale_among
from services.mirror_rules.coverage import Coverage, coverage
from services.records import listing
from services.records.listing import ListRequest


class Extent(NamedTuple):
    """Of a list. None stands for all."""

    cluster: str | None
    resources: list[str] | None


async def list_resources(
    store: Store, caller: Caller, request: ListRequest, cluster: str | None
) -> Document:
    page = await listing.page_in_cluster(store, caller, RESOURCES, request, cluster)
    if isinstance(search := request.search, SearchResources):
        await _check_search(store, caller, search, page)
    return page


async def stale_clusters(store: Store, caller: Caller, extent: Extent) -> list[str]:
    names = {each.cluster for each in await _coverage(store, caller, extent) if each.is_stale}
    if caller.scope.reach:
        # A guest is not told which clusters the rules select.
        names.update(await stale_among(store, caller, RESOURCES.checks, extent.cluster))
    return sorted(names)


async def capped_clusters(store: Store, caller: Caller, extent: Extent) -> list[str]:
    found = await _coverage(store, caller, extent)
    return sorted({each.cluster for each in found if each.state is ResourceMirrorState.CAPPED})


async def are_current(store: Store, caller: Caller, mirror_ids: Sequence[str]) -> list[bool]:
    """For the mirrors of objects that the caller sees."""
    where = {"_id": In(set(mirror_ids)), "state": In(CURRENT_STATES)}
    found = await store.records(RESOURCE_MIRRORS, caller.whole_account).documents(where, ["_id"])
    current = {each["_id"] for each in found}
    return [each in current for each in mirror_ids]


async def can_judge(store: Store, caller: Caller, key: Document, *, is_stored: bool) -> bool:
    """Whether what is stored at an object's key, or that nothing is, holds in its cluster too."""
    found = await _coverage(store, caller, Extent(key[CLUSTER_NAME], [key[RESOURCE]]))
    return any(
        not each.is_stale and (is_stored or each.state is not ResourceMirrorState.CAPPED)
        for each in found
    )


async def _coverage(store: Store, caller: Caller, extent: Extent) -> list[Coverage]:
    """Of the resources whose objects the caller may see."""
    found, reach = (
        await coverage(store, caller.whole_account, caller.scope, *extent),
        caller.scope.reach,
    )
    return [
        it
        for it in found
        if not reach or it.cluster in reach.as_member or (it.mirror and it.mirror.is_for_viewers)
    ]


async def _check_search(
    store: Store, caller: Caller, search: SearchResources, page: Document
) -> None:
    """What is not mirrored must not look as if no cluster had it."""
    named = search.named_resources()
    # Only an object that has a given value shows that its path is kept whole.
    proves = all(each.value is not None and not each.negated for each in search.fields or ())
    if (page["edges"] and proves) or not (named or search.fields):
        return
    rules = await store.records(MIRROR_RULES, caller.whole_account).all({})
    known = sorted({each for rule in rules for each in rule.spec.resources})
    if named and set(named).isdisjoint(known):
        may_know = known and caller.scope.reach is None
        raise NotFound(
            f"No mirror rule names {some_of(named)}. An admin can apply a MirrorRule for it."
            + (f" The rules name {some_of(known)}." if may_know else "")
        )
    if search.fields:
        kept = await _kept_paths(store, caller, rules, named or known)
        BadInput.raise_for(
            Violation(f"search.fields.{at}.path", "is not kept; add it to a mirror rule's `fields`")
            for at, each in enumerate(search.fields)
            if not is_within(each.path, kept)
        )


async def _kept_paths(
    store: Store, caller: Caller, rules: list[MirrorRule], resources: list[str]
) -> set[str]:
    mirrors = await store.records(RESOURCE_MIRRORS, caller.whole_account).documents(
        {"resource": In(resources)}, ["columnFields"]
    )
    specs = (each.spec for each in rules if not set(resources).isdisjoint(each.spec.resources))
    return {
        *(path for spec in specs for path in spec.fields or ()),
        *(path for each in mirrors for path in each["columnFields"]),
    }
