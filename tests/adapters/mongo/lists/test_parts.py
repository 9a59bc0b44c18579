"""A guest's pages and totals are exact, and pass over nothing that is hidden."""

import random
from itertools import product

import pytest

from adapters.mongo.indexes import ensure_indexes
from entities.access.accounts import Role
from entities.access.grants import Right
from entities.access.rules import Caller
from entities.events.event import AUDIT
from entities.mirror.kinds import CLAIMS, NAMESPACES, PODS, SERVICES, SearchPods
from entities.records.kind import NAME
from entities.records.paging import CursorPaginationIn, Window
from entities.records.record import SYSTEM
from entities.registry import KINDS
from entities.releases.release import RELEASES
from services.records import listing
from services.records.listing import ListRequest
from tests.adapters.mongo.lists.test_query_plans import (
    WINDOWS,
    faults_of,
    match,
)
from tests.support.api.served_lists import ACCOUNT, TIMES
from tests.support.commands import watched_store
from tests.support.query_plans import ANY_DATE, examined

pytestmark = pytest.mark.slow

SIZE = 3
IN_NAMESPACES = (PODS, CLAIMS, SERVICES, RELEASES, AUDIT, NAMESPACES)
CLUSTERS = [f"c{number}" for number in range(250)]
PLACES = [*product(CLUSTERS, ("shop", "blog", "mail")), *[("c0", "shop"), ("c0", "mail")] * 40]
PLACES += [("c0", f"other-{number}") for number in range(40)]
GUESTS = {
    "a namespace": {("c0", "shop")},
    "whole clusters": set(product(CLUSTERS[:50], [None])),
    "a namespace in more clusters than one scan takes": set(product(CLUSTERS[:230], ["shop"])),
    "some of each": {("c0", "shop"), ("c0", "blog"), ("c1", "mail"), ("c2", None), ("c3", None)},
}


def record(kind, number, cluster, namespace, chance):
    name = namespace if kind is NAMESPACES else f"n{chance.randrange(10)}-{number % 250}-{number}"
    return {
        "_id": f"{chance.getrandbits(48):012x}",
        "accountName": ACCOUNT,
        "clusterName": cluster,
        "namespace": namespace,
        "subjectKind": "HelmRelease",
        "metadata": {"name": name, "namespace": namespace},
        "displayName": chance.choice("abc"),
        "spec": {"releaseName": name},
        "creationTime": chance.choice(TIMES),
        "updateTime": chance.choice(TIMES),
    }


@pytest.fixture(scope="module")
async def fleet(mongo_url):
    async with watched_store(mongo_url, "pymongo", "parts") as (store, reads):
        await ensure_indexes(store.database, KINDS)
        chance, stored = random.Random(0), {}
        for kind in IN_NAMESPACES:
            places = dict.fromkeys(PLACES) if kind is NAMESPACES else PLACES
            stored[kind] = [record(kind, n, *place, chance) for n, place in enumerate(places)]
            await store.collection(kind).insert_many(stored[kind])
        yield store, reads, stored
        await store.database.command("dropDatabase")


def guest(held):
    rights = frozenset(Right(*each, Role.VIEWER) for each in held)
    return Caller(SYSTEM, ACCOUNT, Role.GUEST, rights=rights)


def held_by(held, records):
    return [
        it for it in records if held & {(it["clusterName"], n) for n in (None, it["namespace"])}
    ]


def ids(page):
    return [edge["node"]["_id"] for edge in page["edges"]]


async def explained(store, reads):
    ask = store.database.command
    return [await ask("explain", each, codec_options=ANY_DATE) for each in reads.taken()]


@pytest.mark.parametrize("held", GUESTS.values(), ids=GUESTS)
@pytest.mark.parametrize("kind", IN_NAMESPACES, ids=lambda kind: kind.name)
async def test_a_page_is_exact_and_walks_an_index_of_what_is_held(fleet, kind, held):
    store, reads, stored = fleet
    chance = random.Random(kind.name)
    for order in {path: choice for choice, path in kind.orders.items()}.values():
        for direction, end, cursors in WINDOWS if kind is AUDIT else chance.sample(WINDOWS, 4):
            asked = {"order_by": order, "sort_direction": direction, end: SIZE}
            ordering = Window.of(kind, ACCOUNT, {}, CursorPaginationIn(**asked)).order
            records = held_by(held, stored[kind])
            records.sort(key=ordering.place, reverse=ordering.descending)
            at = {"after": len(records) // 4, "before": len(records) * 3 // 4}
            asked |= {name: ordering.cursors([records[at[name]]])[0] for name in cursors}
            start = at["after"] + 1 if "after" in cursors else 0
            stop = at["before"] if "before" in cursors else len(records)
            if end == "first":
                stop = min(stop, start + SIZE)
            else:
                start = max(start, stop - SIZE)

            reads.taken()
            request = ListRequest(None, CursorPaginationIn(**asked), count=True)
            page = await listing.page(store, guest(held), kind, request)

            assert ids(page) == [each["_id"] for each in records[start:stop]], asked
            assert page["totalCount"] == len(records)
            flags = page["pageInfo"]["hasPreviousPage"], page["pageInfo"]["hasNextPage"]
            assert flags == (start > 0, stop < len(records)), asked
            for command in await explained(store, reads):
                # A part holds one Namespace for each of its 200 ranges, so a sort is small.
                assert set(faults_of(command)) <= ({"SORT"} if kind is NAMESPACES else set()), asked
                assert sum(examined([command], "Keys")) <= len(records) + len(held), asked


@pytest.mark.parametrize("held", GUESTS.values(), ids=GUESTS)
@pytest.mark.parametrize("kind", [RELEASES, NAMESPACES], ids=lambda kind: kind.name)
async def test_following_cursors_either_way_gives_each_held_record_once(fleet, kind, held):
    """Namespaces are ordered by the same path that a grant chooses them by."""
    store, _, stored = fleet
    chance, records = random.Random(len(held)), held_by(held, stored[kind])
    ways = (("first", "after", "endCursor", "hasNextPage"),)
    ways += (("last", "before", "startCursor", "hasPreviousPage"),)
    for order, (end, side, cursor, has_more) in product((NAME, "updateTime"), ways):
        asked = {"order_by": order, "sort_direction": chance.choice(("ASC", "DESC"))}
        asked[end] = len(records) // chance.randint(3, 6) + 1
        ordering = Window.of(kind, ACCOUNT, {}, CursorPaginationIn(**asked)).order
        records.sort(key=ordering.place, reverse=ordering.descending)
        found, info = [], {has_more: True, cursor: None}
        while info[has_more]:
            request = ListRequest(None, CursorPaginationIn(**asked, **{side: info[cursor]}))
            page = await listing.page(store, guest(held), kind, request)
            found = found + ids(page) if end == "first" else ids(page) + found
            info = page["pageInfo"]
        assert found == [each["_id"] for each in records], asked


async def test_filters_and_nested_lists_narrow_what_is_held_and_never_widen_it(fleet):
    store, reads, stored = fleet
    held = GUESTS["some of each"]
    everything = CursorPaginationIn()
    records = sorted(held_by(held, stored[PODS]), key=lambda each: each["_id"])

    clusters = ["c0", "c2", "c9", "c1"]
    lists = [{"clusterName": each} for each in clusters]
    pages = await listing.pages(store, guest(held), PODS, ListRequest(None, everything), lists)
    for cluster, page in zip(clusters, pages, strict=True):
        assert ids(page) == [each["_id"] for each in records if each["clusterName"] == cluster]

    search = SearchPods(cluster_name=match("array", clusters), namespace=match("exact", "mail"))
    reads.taken()
    page = await listing.page(store, guest(held), PODS, ListRequest(search, everything))
    assert sorted(edge["node"]["clusterName"] for edge in page["edges"]) == ["c1", "c2"]
    assert sum(examined(await explained(store, reads), "Docs")) == 2
