import asyncio
import secrets

import pytest

from adapters.keys.ring import KeyRing
from adapters.mongo.connection.client import open_database
from adapters.mongo.installation.identity import (
    INSTALLATION,
    OLDEST_FORMAT,
    migrate,
    read_installation,
)
from adapters.mongo.reconciling.leases import LeaseLost, Leases
from adapters.mongo.store import Store
from entities.access.accounts import TOKENS
from entities.errors import NewerFormat, StartupError
from services.installation import formats
from services.installation.formats import FORMAT, raise_when_outdated
from services.installation.start import prepare


@pytest.fixture
async def store(mongo_url):
    async with open_database(mongo_url, "motor", f"new_{secrets.token_hex(4)}") as database:
        yield Store(database)
        await database.client.drop_database(database.name)


async def test_replicas_that_start_together_install_once(store, tmp_path):
    rings = await asyncio.gather(
        *(prepare(store, tmp_path / "ring", lambda: secrets.token_hex(8)) for _ in range(3))
    )
    assert len(await store.across_accounts(TOKENS, {})) == 1
    assert {ring.open_bytes(rings[0].seal_bytes(b"a", "b"), "b") for ring in rings} == {b"a"}


async def test_a_missing_or_wrong_key_ring_stops_the_start_and_changes_nothing(store, tmp_path):
    await prepare(store, tmp_path / "ring", lambda: "token")
    with pytest.raises(StartupError, match="is missing"):
        await prepare(store, tmp_path / "other", lambda: "token")
    assert not (tmp_path / "other").exists()

    KeyRing.create(tmp_path / "other")
    with pytest.raises(StartupError, match="does not belong to this database"):
        await prepare(store, tmp_path / "other", lambda: "token")


async def test_migrations_resume_where_they_stopped_and_an_older_server_refuses(store, tmp_path):
    await prepare(store, tmp_path / "ring", lambda: "token")
    ran = []

    async def works(_):
        ran.append("works")

    async def crashes(_):
        raise ConnectionError

    earlier = [crashes] * (FORMAT - 1 - OLDEST_FORMAT)
    with pytest.raises(ConnectionError):
        await migrate(store, FORMAT - 1, [*earlier, works, crashes])
    with pytest.raises(StartupError, match=f"has format {FORMAT + 1}"):
        await prepare(store, tmp_path / "ring", lambda: "token")
    await migrate(
        store, (await read_installation(store)).format_version, [*earlier, crashes, works]
    )

    assert ran == ["works", "works"]
    assert (await read_installation(store)).migrating_to is None
    with pytest.raises(StartupError, match=f"has format {FORMAT + 1}"):
        await prepare(store, tmp_path / "ring", lambda: "token")


async def test_a_database_from_before_the_first_release_is_refused_unchanged(store, tmp_path):
    await prepare(store, tmp_path / "ring", lambda: "token")
    await store.database[INSTALLATION].update_one({}, {"$set": {"formatVersion": 1}})
    before = await read_installation(store)

    with pytest.raises(StartupError, match=r"has format 1.*with fleetgraph 0\.1\.0"):
        await prepare(store, tmp_path / "ring", lambda: "token")

    assert await read_installation(store) == before


async def test_a_running_server_stops_while_a_newer_one_still_migrates(store, tmp_path):
    await prepare(store, tmp_path / "ring", lambda: "token")
    watch = asyncio.ensure_future(raise_when_outdated(store, 0.01))
    await prepare(store, tmp_path / "ring", lambda: "token")
    assert not watch.done()

    async def outlasts_it(_):
        await store.database["installation"].update_one({}, {"$unset": {"keyProof": True}})
        with pytest.raises(NewerFormat, match=f"to format {FORMAT + 1}.*has stopped"):
            await asyncio.wait_for(watch, 60)

    await migrate(store, FORMAT, [outlasts_it] * (FORMAT + 1 - OLDEST_FORMAT))

    with pytest.raises(NewerFormat, match=f"has format {FORMAT + 1}"):
        await prepare(store, tmp_path / "ring", lambda: "token")


async def test_a_migration_waits_until_older_servers_cannot_write(store, tmp_path, monkeypatch):
    await prepare(store, tmp_path / "ring", lambda: "token")
    await store.database[INSTALLATION].update_one({}, {"$set": {"formatVersion": FORMAT - 1}})
    older = Leases(store, seconds=600)
    await older.join()
    lease, seen = await older.acquire("a cluster"), []

    async def look(tx):
        found = await read_installation(tx)
        seen.append((found.format_version, found.migrating_to))

    monkeypatch.setattr(formats, "_sleep_while_they_stop", lambda: lease.fenced(look))
    await prepare(store, tmp_path / "ring", lambda: "token")

    assert seen == [(FORMAT - 1, FORMAT)]
    # This one was frozen, and has not seen the mark.
    with pytest.raises(LeaseLost):
        await lease.fenced(look)


@pytest.mark.parametrize(("version", "lease_seconds"), [(FORMAT, 600), (FORMAT - 1, 0)])
async def test_a_start_waits_for_no_current_or_dead_replica(
    store, tmp_path, monkeypatch, version, lease_seconds
):
    await prepare(store, tmp_path / "ring", lambda: "token")
    await store.database[INSTALLATION].update_one({}, {"$set": {"formatVersion": version}})
    await Leases(store, lease_seconds).join()
    monkeypatch.setattr(formats, "_sleep_while_they_stop", lambda: pytest.fail("It waited."))
    await prepare(store, tmp_path / "ring", lambda: "token")
    assert (await read_installation(store)).format_version == FORMAT
