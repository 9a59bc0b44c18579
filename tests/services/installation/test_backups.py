import asyncio
import hashlib
import secrets
from contextlib import asynccontextmanager

import pytest
from bson import Int64

from adapters.keys.ring import KeyRing
from adapters.mongo.connection.client import open_database
from adapters.mongo.installation.identity import end_pause, read_installation
from adapters.mongo.installation.snapshot import lasting_collections, snapshot
from adapters.mongo.store import Store
from entities.base import now
from entities.errors import StartupError
from services.installation import backups, pause, restoring
from services.installation.backups import checked_backup, take_backup
from services.installation.doctor import Verdict, examine_database
from services.installation.pause import once_resumed
from services.installation.start import prepare
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@asynccontextmanager
async def new_store(mongo_url, driver):
    async with open_database(mongo_url, driver, f"backup_{secrets.token_hex(4)}") as database:
        yield Store(database)
        await database.client.drop_database(database.name)


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    return tmp_path_factory.mktemp("backups") / "ring"


@pytest.fixture(scope="module")
async def source(mongo_url, ring):
    async with new_store(mongo_url, "motor") as store:
        await prepare(store, ring, lambda: "token")
        many = [{"_id": n, "long": Int64(n), "bytes": bytes(15_000)} for n in range(250)]
        await store.database["unheard-of"].insert_many(many)
        await store.database["sessions"].insert_one({"digest": "signed out since"})
        yield store


@pytest.fixture(scope="module")
async def saved(source, ring):
    await take_backup(source, ring, ring.with_name("backup"), replace=False)
    return ring.with_name("backup")


@pytest.fixture
async def target(mongo_url):
    async with new_store(mongo_url, "pymongo") as store:
        yield store


async def restore(store, path, ring):
    with checked_backup(path, ring) as backup:
        await restoring.restore(store, backup, print)


async def contents(store):
    return {
        name: found
        for name in await lasting_collections(store)
        if (found := await store.database[name].find_raw_batches(sort=[("_id", 1)]).to_list(None))
        and any(found)
    }


async def complaints(store, ring):
    found = [each async for each in examine_database(store, ring)]
    return [f"{each.verdict} {each.text}" for each in found if each.verdict is not Verdict.OK]


async def test_a_restore_that_broke_off_is_no_database_and_can_be_run_again(
    source, saved, target, ring, monkeypatch
):
    write = restoring.write_batch

    async def break_off(store, collection, batch):
        await write(store, collection, batch)
        if collection == "unheard-of":
            raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(restoring, "write_batch", break_off)
        with pytest.raises(ConnectionError):
            await restore(target, saved, ring)
    with pytest.raises(StartupError, match=r"restore .* has not finished"):
        await prepare(target, ring, lambda: "another")

    await restore(target, saved, ring)

    assert await contents(target) == await contents(source)
    assert await target.database["unheard-of"].count_documents({}) == 250
    assert await target.database["sessions"].count_documents({}) == 0
    restored = await read_installation(target)
    assert restored.model_copy(update={"pause": None}) == await read_installation(source)
    (warning,) = await complaints(target, ring)
    assert warning.startswith("warning Reconcilers are paused")


async def test_reconcilers_wait_for_the_end_of_a_pause(source, monkeypatch):
    looks, began = [], asyncio.Event()

    async def counted(store):
        looks.append(await read_installation(store))
        return looks[-1]

    async def reconcile():
        began.set()

    paused = {"$set": {"pause": {"backupTime": now()}}}
    await source.database["installation"].update_one({"_id": "installation"}, paused)
    monkeypatch.setattr(pause, "read_installation", counted)
    gate = asyncio.ensure_future(once_resumed(source, reconcile, 0.01))
    await eventually(lambda: len(looks) > 2, interval=0.01)
    was_early, had_pause = began.is_set(), await end_pause(source)
    await gate

    assert (was_early, had_pause, began.is_set()) == (False, True, True)
    assert not await end_pause(source)


async def test_a_database_with_anything_in_it_is_refused(source, saved, target, ring):
    await target.database["somebody-elses"].insert_one({})
    for store in (source, target):
        before = await contents(store)
        with pytest.raises(StartupError, match="is not empty"):
            await restore(store, saved, ring)
        assert await contents(store) == before


@pytest.mark.parametrize("driver", ["motor", "pymongo"])
async def test_a_backup_shows_one_moment(source, mongo_url, ring, tmp_path, monkeypatch, driver):
    read, late = backups.read_batches, source.database["unheard-of"]

    async def after_a_write(store, collection):
        await late.insert_one({"late": True})
        async for batch in read(store, collection):
            yield batch

    monkeypatch.setattr(backups, "read_batches", after_a_write)
    async with open_database(mongo_url, driver, source.database.name) as database:
        manifest = await take_backup(Store(database), ring, tmp_path / "it", replace=False)

    assert (await late.delete_many({"late": True})).deleted_count > 1
    assert manifest.counts["unheard-of"] == 250
    assert (tmp_path / "it").stat().st_mode & 0o777 == 0o600


async def test_a_snapshot_that_is_outlived_says_what_to_do(source):
    window, admin = "minSnapshotHistoryWindowInSeconds", source.database.client.admin

    async def outlive():
        async with snapshot(source) as frozen:

            async def is_gone():
                await source.database["holds"].insert_one({})
                return not await read_installation(frozen)

            await eventually(is_gone)

    was = (await admin.command({"setParameter": 1, window: 0}))["was"]
    try:
        with pytest.raises(StartupError, match=window):
            await outlive()
    finally:
        await admin.command({"setParameter": 1, window: was})


async def test_a_failed_backup_leaves_the_earlier_one_and_no_draft(
    source, saved, ring, monkeypatch
):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    before = {each: each.read_bytes() for each in saved.parent.iterdir()}
    monkeypatch.setattr(backups.BackupWriter, "finish", full_disk)
    for path, replace, cause in (
        (saved, True, "No space left"),
        (saved, False, "--force"),
        (ring, True, "is not a backup"),
        (ring.parent, True, "not a regular file"),
    ):
        with pytest.raises(StartupError, match=cause):
            await take_backup(source, ring, path, replace=replace)
    assert {each: each.read_bytes() for each in saved.parent.iterdir()} == before


async def test_missing_keys_and_alterations_are_refused_before_any_write(
    saved, target, ring, tmp_path
):
    whole, needed = saved.read_bytes(), KeyRing.load(ring).active
    body = whole[:-60].replace(b"tokens\0", b"tokenz\0")
    (tmp_path / "altered").write_bytes(body + hashlib.sha256(body).digest() + whole[-28:])
    (tmp_path / "unsigned").write_bytes(whole[:-28])
    (tmp_path / "half").write_bytes(whole[: len(whole) // 2])
    KeyRing.create(tmp_path / "other")

    for path, keys, cause in (
        (saved, tmp_path / "none", f"holds no keys.*{needed}.*is missing"),
        (saved, tmp_path / "other", f"holds no keys.*{needed}.*lacks"),
        (tmp_path / "altered", ring, "signature is wrong"),
        (tmp_path / "unsigned", ring, "signature is wrong"),
        (tmp_path / "half", ring, "cut short"),
        (ring, ring, "not a file that `fleetgraph backup` wrote"),
    ):
        with pytest.raises(StartupError, match=cause):
            await restore(target, path, keys)
    assert await target.database.list_collection_names() == []


async def test_the_diagnosis_names_wrong_indexes_and_secrets_that_do_not_open(source, ring):
    tokens, vpns = source.database["tokens"], source.database["vpns"]
    assert await complaints(source, ring) == []
    await tokens.drop_index("digest_1")
    assert await complaints(source, ring) == [
        "failed Missing: tokens.digest_1. A server's start builds them."
    ]

    await tokens.create_index("digest")
    await tokens.create_index("mine")
    moved = KeyRing.load(ring).seal_bytes(b"", "elsewhere").document()
    await vpns.insert_one({"_id": "v", "accountName": "default", "sealed": moved})
    different, unknown, secret = await complaints(source, ring)
    await vpns.delete_many({})

    assert different.startswith("failed Not as wanted: tokens.digest_1.")
    assert unknown.startswith("warning Not used")
    assert secret.startswith("failed These do not open: vpns/v (sealed)")
