"""Transactions, reads and the change stream on a replica set of three members."""

import asyncio
import secrets
from contextlib import AsyncExitStack, aclosing

import pytest
from pymongo.read_concern import ReadConcern
from structlog.testing import capture_logs

from adapters.mongo.connection import client
from adapters.mongo.connection.client import open_database
from adapters.mongo.indexes import ensure_indexes
from adapters.mongo.reconciling.changes import ChangeStream
from adapters.mongo.store import Store
from adapters.mongo.transactions import abandoned
from adapters.mongo.transactions.locks import take_lock
from entities.access.accounts import TOKENS
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.errors import Unavailable
from entities.records.idempotency import KEPT_RESULTS
from entities.records.record import SYSTEM, Metadata
from services.records.feed import retry_outages
from tests.support.components.replica_set import ReplicaSet
from tests.support.waiting import alongside, eventually

pytestmark = pytest.mark.slow

WATCHED = [PROVIDER_SECRETS]
MAJORITY = ReadConcern("majority")


@pytest.fixture(scope="module")
async def mongo(tmp_path_factory, mongod_path):
    """No election happens unless a test asks for it."""
    async with ReplicaSet(tmp_path_factory.mktemp("three"), mongod_path, 120) as it:
        yield it


@pytest.fixture(params=["motor", pytest.param("pymongo", marks=pytest.mark.full)])
async def store(mongo, request):
    async with open_database(mongo.url, request.param, f"test_{secrets.token_hex(4)}") as database:
        await retry_outages(lambda: add(Store(database), "first"))
        await mongo.until_whole()
        yield Store(database)


def secrets_in(store):
    return store.records(PROVIDER_SECRETS, "team")


async def add(store, name):
    fields = {"display_name": name, "metadata": Metadata(name=name), "cloud_provider_name": "aws"}
    record = CloudProviderSecret(account_name="team", created_by=SYSTEM, **fields)
    await secrets_in(store).insert(record)
    return record.id


async def names(store):
    return sorted(each.display_name for each in await secrets_in(store).all({}))


async def on_secondaries(stack, mongo, point):
    for member in mongo.others(await mongo.primary()):
        await stack.enter_async_context(member.failing(point))


def known_primaries(store):
    members = store.database.client.topology_description.server_descriptions()
    return [f"{host}:{port}" for (host, port), each in members.items() if each.is_writable]


async def next_write(stream):
    async with aclosing(stream.writes()) as writes, asyncio.timeout(60):
        return await anext(writes)


@pytest.mark.full
async def test_a_transaction_that_a_step_down_aborts_runs_again(mongo, store):
    runs = []

    async def change(tx):
        runs.append(await add(tx, "before"))
        if len(runs) == 1:
            await mongo.step_down()
        await add(tx, "after")

    await store.transaction(change)

    assert len(runs) > 1
    assert await names(store) == ["after", "before", "first"]


async def test_a_transaction_whose_connection_breaks_runs_again(mongo, store):
    broken = {"failCommands": ["insert"], "closeConnection": True, "appName": "fleetgraph"}
    async with (await mongo.primary()).failing("failCommand", {"times": 1}, **broken):
        await add(store, "second")

    assert await names(store) == ["first", "second"]


@pytest.mark.parametrize("code", [64, 189])
async def test_a_commit_in_doubt_says_so_and_is_not_run_again(mongo, store, code):
    doubt = {
        "failCommands": ["commitTransaction"],
        "writeConcernError": {"code": code, "errmsg": ""},
    }
    async with (await mongo.primary()).failing("failCommand", **doubt):
        with pytest.raises(Unavailable, match="may have been made"):
            await add(store, "doubtful")

    await mongo.until_whole()
    assert await names(store) == ["doubtful", "first"]


async def test_a_new_stream_tells_of_a_write_that_had_yet_to_reach_a_majority(mongo, store):
    on_primary = (await mongo.primary()).client[store.database.name][PROVIDER_SECRETS.collection]
    async with AsyncExitStack() as stack:
        await on_secondaries(stack, mongo, "stopReplProducer")
        adding = asyncio.ensure_future(add(store, "slow"))
        await eventually(lambda: on_primary.find_one({"displayName": "slow"}))
        stream = await ChangeStream.from_now(store.database, WATCHED)
        assert await names(store) == ["first"]

    added = await adding
    await add(store, "later")
    assert (await next_write(stream)).id == added


async def test_a_new_primary_is_not_read_until_it_shows_what_was_acknowledged(mongo, store):
    async with AsyncExitStack() as stack:
        # Holds their commit points back, as the end of a primary does for a moment.
        await on_secondaries(stack, mongo, "disableSnapshotting")
        await add(store, "acknowledged")
        primary = await mongo.step_down()
        read = asyncio.ensure_future(retry_outages(lambda: names(store)))
        stale = primary.client.get_database(store.database.name, read_concern=MAJORITY)
        assert await stale[PROVIDER_SECRETS.collection].distinct("displayName") == ["first"]
        await eventually(lambda: primary.host in known_primaries(store))
        with pytest.raises(Unavailable):
            await names(store)

    assert await read == ["acknowledged", "first"]


async def test_an_abandoned_transaction_does_not_hold_up_others(store, timing):
    timing(abandoned_transaction=1)
    has_its_turn = asyncio.Event()

    async def freeze(tx):
        await take_lock(tx, "subject")
        has_its_turn.set()
        await asyncio.Future()

    await store.transaction(lambda tx: take_lock(tx, "makes the collection"))
    frozen = asyncio.ensure_future(Store(store.database).transaction(freeze))
    await has_its_turn.wait()

    async def follow(tx):
        await take_lock(tx, "subject")
        await add(tx, "follower")

    # MongoDB itself would end the frozen one after a minute.
    aborting = abandoned.keep_aborting_abandoned(store.database)
    await alongside(store.transaction(follow), frozen, aborting, timeout=45)
    assert await names(store) == ["first", "follower"]


async def test_a_slow_transaction_that_keeps_working_is_not_taken_for_abandoned(store, timing):
    timing(abandoned_transaction=2)
    runs = []

    async def dawdle(tx):
        runs.append(tx)
        assert len(runs) == 1
        for number in range(80):
            await add(tx, f"slow-{number}")
            await asyncio.sleep(0.05)

    await alongside(store.transaction(dawdle), abandoned.keep_aborting_abandoned(store.database))
    assert len(await names(store)) == 81


@pytest.mark.full
async def test_an_index_build_may_outlast_a_calls_timeout(mongo, store, monkeypatch):
    monkeypatch.setitem(client._OPTIONS, "socketTimeoutMS", 1000)
    name, kinds = PROVIDER_SECRETS.collection, [PROVIDER_SECRETS, TOKENS, KEPT_RESULTS]
    async with open_database(mongo.url, "motor", store.database.name) as hasty:
        async with (await mongo.primary()).failing("hangAfterInitializingIndexBuild"):
            with capture_logs() as logged:
                building = asyncio.ensure_future(ensure_indexes(hasty, kinds))
                await eventually(lambda: building.done() or name in str(logged))
        await building

    indexes = await store.database[name].index_information()
    assert any(each.get("unique") for each in indexes.values())
