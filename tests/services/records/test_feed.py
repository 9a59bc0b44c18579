"""One stream serves everybody, and outlives the database's troubles."""

import asyncio
import secrets
from contextlib import AsyncExitStack, aclosing

import psutil
import pytest
from pymongo.read_concern import ReadConcern

from adapters.mongo.connection.client import open_database, settled
from adapters.mongo.embedded import embedded_mongo
from adapters.mongo.records import Records
from adapters.mongo.store import Store
from entities.access.accounts import Role
from entities.access.rules import Scope
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.records.changes import RecordSelector
from entities.records.record import SYSTEM, Metadata
from services.records import feed as record_feed
from services.records import subscriptions
from services.records.feed import RecordFeed
from services.records.feed_topics import Topic
from tests.support.api.operations import create_cluster
from tests.support.waiting import eventually

TOPIC = Topic(PROVIDER_SECRETS, Scope("team", Role.VIEWER))


def secret(name):
    return CloudProviderSecret(
        account_name="team",
        display_name=name,
        created_by=SYSTEM,
        metadata=Metadata(name=name),
        cloud_provider_name="aws",
    )


async def next_names(batches):
    changes = await asyncio.wait_for(anext(batches), 120)
    return [(each.type, each.identity["metadata"]["name"]) for each in changes]


async def streams_on(database):
    pipeline = [
        {"$currentOp": {"idleCursors": True}},
        {"$match": {"cursor.tailable": True, "ns": {"$regex": f"^{database.name}\\."}}},
    ]
    admin = database.client.admin.with_options(read_concern=ReadConcern("local"))
    found = await (await settled(admin.aggregate(pipeline))).to_list(None)
    return {each["cursor"]["cursorId"] for each in found}


async def test_reconcilers_and_a_thousand_subscribers_share_one_stream_and_one_read(
    live_api, live_backend, monkeypatch
):
    database = live_backend.store.database
    caller = await live_backend.authenticator.authenticate(live_api.token, None, "")
    of_reconcilers = await eventually(lambda: streams_on(database))
    reads, documents = [], Records.documents

    def counted(records, where, *arguments, **options):
        reads.append(records.kind.name)
        return documents(records, where, *arguments, **options)

    monkeypatch.setattr(Records, "documents", counted)
    wanted = RecordSelector(kind="BYOKCluster")
    async with AsyncExitStack() as stack:
        streams = [
            await stack.enter_async_context(
                aclosing(subscriptions.record_changes(live_backend, caller, wanted, {"record"}))
            )
            for _ in range(1000)
        ]
        await asyncio.gather(*map(anext, streams))
        arriving = asyncio.gather(*map(anext, streams))
        await create_cluster(live_api, "prod")

        assert {each["record"]["displayName"] for each in await arriving} == {"prod"}
        assert reads.count("BYOKCluster") == 2, "one for the names, and one for the record"
        assert len(of_reconcilers) == 1
        assert await eventually(lambda: streams_on(database)) == of_reconcilers


async def test_changes_of_one_record_merge_while_they_wait(mongo_url):
    async with open_database(mongo_url, "pymongo", f"feed_{secrets.token_hex(4)}") as database:
        feed, stored = RecordFeed(store := Store(database)), store.records(PROVIDER_SECRETS, "team")
        last = Topic(PROVIDER_SECRETS, TOPIC.scope, (("metadata.name", "last"),))
        async with aclosing(feed.follow(TOPIC)) as slow, aclosing(feed.follow(last)) as quick:
            assert (await anext(slow), await anext(quick)) == (None, None)
            await stored.replace([secret("busy"), secret("brief")])
            await stored.set({"displayName": "busy"}, {"note": 1})
            await stored.delete({"displayName": "brief"})
            await stored.insert(secret("last"))
            await next_names(quick)
            expected = [("CREATED", "busy"), ("DELETED", "brief"), ("CREATED", "last")]
            assert await next_names(slow) == expected
        await feed.close()


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["motor", "pymongo"])
async def test_the_stream_resumes_after_a_crash_and_says_so_when_it_cannot(
    tmp_path, mongod_path, timing, driver
):
    timing(feed_retry=0.1)
    others = set(psutil.Process().children(recursive=True))
    async with embedded_mongo(tmp_path, mongod_path) as url, open_database(url, driver) as database:
        ours = set(psutil.Process().children(recursive=True)) - others
        (mongod,) = (each for each in ours if each.name() == "mongod" and _lives_in(each, tmp_path))
        feed, stored = RecordFeed(store := Store(database)), store.records(PROVIDER_SECRETS, "team")
        await stored.insert(secret("before"))
        async with aclosing(feed.follow(TOPIC)) as batches:
            assert await anext(batches) is None
            await stored.insert(secret("seen"))
            assert await next_names(batches) == [("CREATED", "seen")]

            mongod.kill()
            await record_feed.retry_outages(lambda: stored.delete({"displayName": "before"}))
            assert await next_names(batches) == [("DELETED", "before")]

            await database.client.drop_database(database.name)
            assert await asyncio.wait_for(anext(batches), 120) is None
            await stored.insert(secret("after"))
            assert await next_names(batches) == [("CREATED", "after")]
        await feed.close()


def _lives_in(process, directory):
    return any(str(directory) in each for each in [*process.cmdline(), process.cwd()])
