import asyncio
from contextlib import suppress

import pytest
from pymongo.errors import AutoReconnect, OperationFailure

from adapters.mongo.connection.client import open_database, settled
from adapters.mongo.embedded import embedded_mongo
from adapters.mongo.reconciling.leases import Lease, LeaseLost, Leases, revoke
from adapters.mongo.store import Store
from adapters.mongo.transactions import abandoned
from adapters.toolchain import MONGOD, locate
from entities.errors import Unavailable
from tests.support.waiting import alongside, eventually


async def write_nothing(_):
    return "written"


async def test_one_of_many_replicas_gets_a_lease(store, account):
    leases = await asyncio.gather(*(Leases(store).acquire(account) for _ in range(8)))
    assert sum(lease is not None for lease in leases) == 1


async def test_a_released_lease_is_free_at_once(store, account):
    first = Leases(store)
    await first.release(await first.acquire(account))
    assert await Leases(store).acquire(account)


async def test_a_holder_frozen_past_its_lease_can_write_nothing(store, account):
    frozen = await Leases(store, seconds=0.1).acquire(account)
    successor = await eventually(lambda: Leases(store).acquire(account))

    with pytest.raises(LeaseLost):
        await frozen.fenced(write_nothing)
    assert await successor.fenced(write_nothing) == "written"


async def test_renewal_moves_the_expiry_and_notices_a_revocation(store, account):
    leases = Leases(store, seconds=60)
    leases.seconds = 0.1
    lease = await leases.acquire(account)

    async def expiry():
        holder = (await store.database.leases.find_one({"_id": account}))["holder"]
        return (await store.database.leases.find_one({"_id": holder}))["expiresAt"]

    async def renewed_then_revoked():
        first = await expiry()

        async def moved():
            return await expiry() > first

        await eventually(moved)
        assert not lease.lost.is_set()
        await store.transaction(lambda tx: revoke(tx, account))
        await lease.lost.wait()

    await alongside(renewed_then_revoked(), leases.keep_renewing())
    with pytest.raises(LeaseLost):
        await lease.fenced(write_nothing)


async def expire_holder_of(store, key):
    holder = (await store.database.leases.find_one({"_id": key}))["holder"]
    await store.database.leases.update_one({"_id": holder}, [{"$set": {"expiresAt": "$$NOW"}}])


async def test_a_holder_that_was_taken_for_dead_gives_up_every_lease(store, account):
    frozen = Leases(store, seconds=60)
    taken, other = await frozen.acquire(account), await frozen.acquire(f"{account}-other")
    await expire_holder_of(store, account)
    assert await Leases(store).acquire(account)

    frozen.seconds = 0.1
    await alongside(other.lost.wait(), frozen.keep_renewing())

    assert taken.lost.is_set()
    assert await frozen.acquire(account) is None
    assert await frozen.acquire(other.key)


async def test_a_lease_whose_release_failed_does_not_last_for_ever(store, account):
    leases = Leases(store, seconds=60)
    lease = await leases.acquire(account)
    stored = await store.database.leases.find_one({"_id": account})
    await leases.release(lease)
    await store.database.leases.insert_one(stored)

    leases.seconds = 0.1
    await alongside(eventually(lambda: Leases(store).acquire(account)), leases.keep_renewing())

    assert await leases.acquire(account) is None


async def test_a_write_under_many_leases_needs_them_all(store, account):
    leases = Leases(store, seconds=60)
    both = [await leases.acquire(f"{account}-{number}") for number in range(2)]
    await store.database.notes.insert_one({"_id": account, "writes": 0})

    async def count(tx):
        more = {"$inc": {"writes": 1}}
        await tx.database.notes.update_one({"_id": account}, more, session=tx.session)
        return True

    assert await Lease.fenced_together(both, count)
    await store.transaction(lambda tx: revoke(tx, both[1].key))
    assert not await Lease.fenced_together(both, count)
    assert (await store.database.notes.find_one({"_id": account}))["writes"] == 1


async def test_writes_under_the_same_leases_in_another_order_both_end(store, account):
    leases = Leases(store, seconds=60)
    both = [await leases.acquire(f"{account}-{number}") for number in range(2)]
    writes = (Lease.fenced_together(each, write_nothing) for each in (both, both, both[::-1]))
    assert await asyncio.wait_for(asyncio.gather(*writes), 30) == [True] * 3


async def test_a_holder_whose_renewal_hangs_gives_up_its_leases(store, account, monkeypatch):
    leases = Leases(store, seconds=0.5)
    lease = await leases.acquire(account)
    monkeypatch.setattr(leases._holder, "renew", asyncio.Event().wait)
    await alongside(lease.lost.wait(), leases.keep_renewing(), timeout=30)
    assert lease.lost.is_set()


async def test_a_holder_whose_first_answer_was_lost_is_not_taken_for_dead(
    store, account, monkeypatch
):
    unlucky, other = Leases(store, seconds=60), Leases(store, seconds=60)
    extend = unlucky._holder._extend

    async def without_an_answer():
        await extend()
        raise AutoReconnect

    with monkeypatch.context() as patch, suppress(Unavailable):
        patch.setattr(unlucky._holder, "_extend", without_an_answer)
        await unlucky.acquire(account)
    expiry = [{"$set": {"expiresAt": "$$NOW"}}]
    await store.database.leases.update_one({"_id": unlucky._holder.id}, expiry)
    await other._survey()

    assert await unlucky.acquire(account)
    assert await other.acquire(account) is None


@pytest.mark.slow
async def test_a_dead_replicas_open_transaction_does_not_hold_up_its_successor(tmp_path, timing):
    timing(abandoned_transaction=1)
    # It would abort other tests' transactions in a shared database.
    async with (
        embedded_mongo(tmp_path, await locate(MONGOD)) as url,
        open_database(url, "motor") as database,
        await settled(database.client.start_session()) as session,
    ):
        store = Store(database)
        dead = Leases(store, seconds=60)
        await dead.join()
        await dead.acquire("key")
        await settled(session.start_transaction())
        await database.leases.update_one({"_id": "key"}, {"$inc": {"writes": 1}}, session=session)
        await expire_holder_of(store, "key")

        aborting = abandoned.keep_aborting_abandoned(database)
        successor = await alongside(Leases(store).acquire("key"), aborting, timeout=45)

        assert await successor.fenced(write_nothing) == "written"
        with pytest.raises(OperationFailure, match="aborted"):
            await session.commit_transaction()
