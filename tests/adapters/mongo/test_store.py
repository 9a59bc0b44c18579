import asyncio
from contextlib import aclosing

import pytest
from pymongo import ReadPreference

from adapters.mongo.connection.client import open_database
from adapters.mongo.reconciling.changes import ChangeStream
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.errors import AlreadyExists, Conflict
from entities.records.record import SYSTEM, Metadata


def secret(account, name="one"):
    return CloudProviderSecret(
        account_name=account,
        display_name="0",
        created_by=SYSTEM,
        metadata=Metadata(name=name, labels={"example.com/tier": "web"}),
        cloud_provider_name="aws",
    )


@pytest.fixture
def records(store, account):
    return store.records(PROVIDER_SECRETS, account)


async def test_a_record_reads_back_as_it_was_written(records, account):
    await records.insert(written := secret(account))
    assert await records.get({"_id": written.id}) == written


@pytest.mark.parametrize("driver", ["motor", "pymongo"])
async def test_no_url_makes_reads_go_to_a_member_that_may_lag(mongo_url, driver):
    lax = "readPreference=secondaryPreferred&readConcernLevel=local&w=1"
    url = f"{mongo_url}{'&' if '?' in mongo_url else '?'}{lax}"
    async with open_database(url, driver) as database:
        assert database.read_preference == ReadPreference.PRIMARY
        assert database.read_concern.level == database.write_concern.document["w"] == "majority"


async def test_no_query_reaches_another_account(store, records, account):
    await records.insert(written := secret(account))
    strangers = store.records(PROVIDER_SECRETS, "strangers")
    aimed = {"_id": written.id, "accountName": account}

    assert await strangers.get(aimed) is None
    assert await strangers.documents(aimed) == []
    assert not await strangers.set(aimed, {"displayName": "taken"})
    assert await strangers.delete(aimed) == 0
    await strangers.replace([], removing=[written.id])
    assert await records.get(aimed) == written


async def test_of_many_concurrent_creations_of_one_name_exactly_one_wins(store, records, account):
    def create():
        return store.transaction(
            lambda tx: tx.records(PROVIDER_SECRETS, account).insert(secret(account))
        )

    outcomes = await asyncio.gather(*(create() for _ in range(12)), return_exceptions=True)

    assert outcomes.count(None) == 1
    assert sum(isinstance(each, AlreadyExists) for each in outcomes) == 11
    assert len(await records.all({})) == 1


async def test_concurrent_transactions_lose_no_update(store, records, account):
    await records.insert(secret(account))

    async def increment(tx):
        within = tx.records(PROVIDER_SECRETS, account)
        before = await within.get({})
        after = before.revised(SYSTEM)
        after.display_name = str(int(before.display_name) + 1)
        await within.save(before, after)

    await asyncio.gather(*(store.transaction(increment) for _ in range(25)))

    (stored,) = await records.documents({})
    assert (stored["displayName"], stored["recordVersion"], stored["revision"]) == ("25", 26, 26)


async def test_a_failed_transaction_leaves_nothing(store, records, account):
    async def half_way(tx):
        await tx.records(PROVIDER_SECRETS, account).insert(secret(account))
        raise LookupError

    with pytest.raises(LookupError):
        await store.transaction(half_way)
    assert await records.all({}) == []


async def test_a_save_from_an_old_version_is_refused(records, account):
    await records.insert(first := secret(account))
    await records.save(first, first.revised(SYSTEM))
    with pytest.raises(Conflict):
        await records.save(first, first.revised(SYSTEM))


async def test_the_change_stream_tells_new_versions_from_status_and_resumes(
    store, records, account
):
    await records.insert(quiet := secret(account, "quiet"))
    stream = await ChangeStream.from_now(store.database, [PROVIDER_SECRETS])
    await records.set({"_id": quiet.id}, {})
    await records.set({"_id": quiet.id}, {"status": {"isReady": True}})
    await records.insert(busy := secret(account, "busy"))
    await records.save(busy, busy.revised(SYSTEM))
    await records.delete({"_id": busy.id})

    seen = []
    for _ in range(2):
        async with aclosing(stream.writes()) as writes:
            seen += [await anext(writes), await anext(writes)]
    assert [(each.id, each.type, each.is_new_version, each.identity) for each in seen] == [
        (quiet.id, "UPDATED", False, None),
        (busy.id, "CREATED", True, {"accountName": account, "metadata": {"name": "busy"}}),
        (busy.id, "UPDATED", True, None),
        (busy.id, "DELETED", True, None),
    ]
