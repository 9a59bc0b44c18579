"""Totals are exact on every replica, and are counted only after a write that could alter them."""

import asyncio
import random
from contextlib import suppress

import pytest
from pymongo.errors import BulkWriteError

from adapters.mongo import records
from adapters.mongo.indexes import wanted_indexes
from adapters.mongo.lists import counts
from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.base import now
from entities.clusters.cluster import BYOK_CLUSTERS, CLUSTERS
from entities.domains.domain import DOMAINS, DomainEntry
from entities.errors import Conflict, LimitExceeded
from entities.mirror.kinds import CLAIMS, PersistentVolumeClaim, SearchPersistentVolumeClaims
from entities.records.paging import CursorPaginationIn
from entities.records.record import SYSTEM, Metadata
from entities.records.status import SyncStatus
from entities.registry import KINDS
from services.records import listing
from services.records.listing import ListRequest
from tests.support.commands import watched_store

PHASES = ["Bound", "Pending"]
BOUND = {"phase": {"matchType": "exact", "exact": "Bound"}}
LISTS = [
    ({}, {}, {}),
    ({"clusterName": "east"}, {}, {"clusterName": "east"}),
    ({}, BOUND, {"status.phase": "Bound"}),
    ({}, {"labels": "tier=a"}, {"metadata.labels.tier": "a"}),
    ({}, {"text": {"matchType": "regex", "regex": "^a"}}, {"metadata.name": {"$regex": "^a"}}),
]
"""A scope, a search, and the same as a plain query."""


class Replica:
    def __init__(self, store, reads):
        self.store, self.reads = store, reads

    async def total(self, account, scope=None, search=None, kind=CLAIMS, visible=None):
        filters = SearchPersistentVolumeClaims.model_validate(search) if search else None
        request = ListRequest(filters, CursorPaginationIn(first=0), count=True)
        caller = Caller(SYSTEM, account, Role.VIEWER)
        found = await listing.page(self.store, caller, kind, request, scope, visible=visible)
        return found["totalCount"]

    def counts_sent(self):
        return sum("$count" in str(each) for each in self.reads.taken())


@pytest.fixture(scope="module")
async def replicas(store, mongo_url):
    driver = store.database.name.removeprefix("store_")
    async with (
        watched_store(mongo_url, driver, store.database.name) as one,
        watched_store(mongo_url, driver, store.database.name) as other,
    ):
        yield Replica(*one), Replica(*other)


@pytest.fixture
def replica(replicas):
    replicas[0].reads.taken()
    return replicas[0]


def claim(account, name, cluster="east", phase="Bound", tier="a"):
    return PersistentVolumeClaim(
        account_name=account,
        cluster_name=cluster,
        cluster_id=cluster,
        display_name=name,
        created_by=SYSTEM,
        api_version="v1",
        kind=CLAIMS.name,
        metadata=Metadata(name=name, namespace="default", labels={"tier": tier}),
        sync_status=SyncStatus(),
        spec_digest="",
        status_digest="",
        status={"phase": phase},
    )


@pytest.fixture
async def claims(store, account):
    made = [claim(account, f"a{n}") for n in range(3)]
    await store.records(CLAIMS, account).replace(made)
    return made


async def some_write(chance, store, account):
    stored = store.records(CLAIMS, account)
    cluster, phase, tier = (chance.choice(x) for x in (["east", "west"], PHASES, "ab"))
    name = f"{chance.choice('ab')}{chance.getrandbits(32)}"
    new = claim(account, name, cluster, phase, tier)
    present = sorted(await stored.all({}), key=lambda each: each.id)
    if len(present) < 4:
        return await stored.insert(new)
    old = chance.choice(present)
    relabelled = old.metadata.relabelled({"tier": tier}, None)
    changed = old.model_copy(update={"status": new.status, "metadata": relabelled})
    writes = [
        lambda: stored.insert(new),
        lambda: stored.save(old, changed),
        lambda: stored.save(old, old.model_copy(update={"cluster_name": cluster})),
        lambda: stored.save(old, old.model_copy(update={"metadata": new.metadata})),
        lambda: stored.set({"_id": old.id}, {"status.phase": phase}),
        lambda: stored.set({"_id": old.id}, {"clusterName": cluster}),
        lambda: stored.set({"_id": old.id}, {"metadata.name": name}),
        lambda: stored.replace([new]),
        lambda: stored.replace([changed]),
        lambda: stored.replace([], removing=[old.id]),
        lambda: stored.delete({"_id": old.id}),
    ]
    return await chance.choice(writes)()


async def some_change(chance, store, account):
    """Alone, in a transaction, or in one that is discarded or fails."""
    ending, seed = chance.choice(["none", "none", "commit", "discard", "fail"]), chance.random()

    async def change(tx):
        await some_write(random.Random(seed), tx, account)
        if ending == "discard":
            tx.discard()
        if ending == "fail":
            raise Conflict("It fails after its write.")

    # A write is also refused when a concurrent one has changed its record's key.
    with suppress(Conflict, BulkWriteError):
        await (change(store) if ending == "none" else store.transaction(change))


async def assert_exact(replica, account):
    collection = replica.store.database[CLAIMS.collection]
    for scope, search, plain in LISTS:
        expected = await collection.count_documents(plain | {"accountName": account})
        assert await replica.total(account, scope, search) == expected, plain


@pytest.mark.slow
async def test_totals_are_exact_on_both_replicas_after_any_write(replicas, account):
    chance = random.Random("one at a time")
    for _ in range(70):
        await some_change(chance, chance.choice(replicas).store, account)
        await assert_exact(chance.choice(replicas), account)


@pytest.mark.slow
async def test_a_count_that_races_with_writes_is_not_kept_beyond_them(replicas, account):
    chance = random.Random("at once")
    for _ in range(10):
        await asyncio.gather(
            *(some_change(random.Random(chance.random()), r.store, account) for r in replicas * 2),
            *(each.total(account, *one[:2]) for each in replicas for one in LISTS),
        )
        for each in replicas:
            await assert_exact(each, account)


async def test_an_unchanged_list_is_polled_in_one_query_without_a_count(replica, account, claims):
    assert (await replica.total(account), replica.counts_sent()) == (3, 1)
    assert await replica.total(account) == 3
    (sent,) = replica.reads.taken()
    assert "$count" not in str(sent)


async def test_a_status_write_is_counted_only_by_lists_that_filter(store, replica, account, claims):
    async def totals():
        return [await replica.total(account, scope, search) for scope, search, _ in LISTS[:3]]

    assert (await totals(), replica.counts_sent()) == ([3, 3, 3], 3)
    lost = claims[0].model_copy(update={"status": None})
    await store.records(CLAIMS, account).replace([lost])
    assert (await totals(), replica.counts_sent()) == ([3, 3, 2], 1)


async def test_heartbeats_other_kinds_and_other_accounts_cause_no_count(store, replica, account):
    other = f"{account}-2"
    record = {"_id": account, "accountName": account, "spec": {"cloudProvider": "byok"}}
    await store.database[CLUSTERS.collection].insert_one(record)
    assert await replica.total(account, kind=BYOK_CLUSTERS) == replica.counts_sent() == 1

    await store.records(CLUSTERS, account).set({}, {"lastOnlineAt": now()})
    await store.records(CLUSTERS, account).set({}, {"status.isReady": True})
    await store.records(CLAIMS, account).insert(claim(account, "a"))
    await store.database[CLUSTERS.collection].insert_one({"_id": other, "accountName": other})
    assert await store.records(CLUSTERS, other).delete({}) == 1
    assert (await replica.total(account, kind=BYOK_CLUSTERS), replica.counts_sent()) == (1, 0)


async def test_a_record_that_moves_is_counted_in_its_new_scope(store, replica, account):
    stored = store.records(DOMAINS, account)
    author = {"account_name": account, "created_by": SYSTEM, "cluster_id": "c"}
    entries = [
        DomainEntry(display_name=name, domain_name=name, cluster_name="east", **author)
        for name in ("a.example.com", "b.example.com")
    ]
    await stored.replace(entries)
    assert await replica.total(account, {"clusterName": "east"}, kind=DOMAINS) == 2
    await stored.replace([entries[0].model_copy(update={"cluster_name": "west"})])
    assert await replica.total(account, {"clusterName": "east"}, kind=DOMAINS) == 1


async def test_a_total_is_kept_apart_for_each_account_and_view(store, replica, account, claims):
    await store.records(CLAIMS, f"{account}-2").insert(claim(f"{account}-2", "a"))
    for _ in range(2):
        assert await replica.total(account) == 3
        assert await replica.total(f"{account}-2") == 1
        assert await replica.total(account, visible={"displayName": {"$ne": "a0"}}) == 2


async def test_concurrent_polls_share_a_count_even_if_one_leaves(replica, account, claims):
    leaving, *staying = [asyncio.ensure_future(replica.total(account)) for _ in range(6)]
    await asyncio.wait([leaving, *staying], return_when=asyncio.FIRST_COMPLETED)
    leaving.cancel()
    assert (await asyncio.gather(*staying), replica.counts_sent()) == ([3] * 5, 1)


async def test_a_list_that_fits_its_page_is_not_counted(replica, account, claims):
    caller = Caller(SYSTEM, account, Role.VIEWER)
    found = await listing.page(replica.store, caller, CLAIMS, ListRequest(count=True))
    assert (found["totalCount"], replica.counts_sent()) == (3, 0)


async def test_a_failed_count_is_tried_again(replica, account, claims, monkeypatch):
    async def cut_off(*_):
        raise LimitExceeded("It was cut off.")

    with monkeypatch.context() as patched:
        patched.setattr(counts, "_count", cut_off)
        with pytest.raises(LimitExceeded):
            await replica.total(account)
    assert await replica.total(account) == 3


async def test_only_the_latest_counts_are_kept(replica, account, claims, monkeypatch):
    monkeypatch.setattr(counts, "KEPT_COUNTS", 2)
    monkeypatch.setattr(replica.store, "counts", counts.Counts())
    for scope, search, _ in [*LISTS[:3], *LISTS[1:3], LISTS[0]]:
        await replica.total(account, scope, search)
    assert replica.counts_sent() == 4


async def test_a_write_whose_stamp_fails_does_not_happen(store, account, claims, monkeypatch):
    async def crash(*_):
        raise SystemError

    monkeypatch.setattr(counts.Stamps, "write", crash)
    stored = store.records(CLAIMS, account)
    for write in (stored.insert(claim(account, "b")), stored.delete({})):
        with pytest.raises(SystemError):
            await write
    assert await stored.all({}) == claims


async def test_a_long_deletion_goes_in_batches(store, replica, account, claims, monkeypatch):
    monkeypatch.setattr(records, "_AT_ONCE", 2)
    await store.records(CLAIMS, account).insert(claim(account, "b", "west"))
    assert await replica.total(account) == 4
    assert await store.records(CLAIMS, account).delete({"clusterName": "east"}) == 3
    assert await replica.total(account) == 1


async def test_replacing_a_record_cannot_change_its_key_unnoticed(store, account, claims):
    moved = claims[0].model_copy(update={"cluster_name": "west"})
    with pytest.raises(BulkWriteError):
        await store.records(CLAIMS, account).replace([moved])


async def test_concurrent_transactions_of_a_process_do_not_conflict_over_stamps(store, account):
    runs, together = [], asyncio.Barrier(30)

    async def create(name):
        async def change(tx):
            await tx.records(CLAIMS, account).insert(claim(account, name))
            runs.append(name)
            if runs.count(name) == 1:
                await together.wait()

        await store.transaction(change)

    await asyncio.gather(*(create(f"a{n}") for n in range(30)))
    assert len(runs) == 30


def test_mongodb_itself_deletes_no_record_that_is_counted():
    expiring = {
        name
        for name, indexes in wanted_indexes(KINDS).items()
        if any("expireAfterSeconds" in each.document for each in indexes)
    }
    assert expiring
    assert expiring.isdisjoint(kind.collection for kind in KINDS if kind.orders)
