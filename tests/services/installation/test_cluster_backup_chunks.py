"""Clusters' backups go through a key rotation, and through a backup of the database."""

import secrets
from dataclasses import replace

import pytest

from adapters.keys.file import KeyFile
from adapters.keys.ring import KeyRing
from adapters.mongo.backup_chunks import chunk_counts, delete_chunks
from adapters.mongo.connection.client import open_database
from adapters.mongo.installation.key_holders import KEY_HOLDERS
from adapters.mongo.store import Store
from entities.cluster_backups.backup import CLUSTER_BACKUPS
from services.installation import backups, cluster_backup_chunks, restoring
from services.installation.key_rotation import rotate
from tests.support.api.in_process import OPERATOR_TOKEN, recycled_backend
from tests.support.cluster_backups import stored_backup

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("driver", ["motor", pytest.param("pymongo", marks=pytest.mark.full)])
async def test_they_come_back_whole_under_a_new_key_or_are_marked_as_lost(
    mongo_url, tmp_path, monkeypatch, driver
):
    write, read, made = backups._write_records, cluster_backup_chunks.raw_chunks, {}

    async def with_retention_going_on(frozen, *arguments):
        await source.store.records(CLUSTER_BACKUPS, "a").delete({"_id": made["pruned"].id})
        for name in ("late", "lost"):
            made[name] = await stored_backup(source, "a", name=name)
        written = await write(frozen, *arguments)
        for name in ("early", "lost"):
            await delete_chunks(source.store, made[name].id)
        return written

    def outside_the_snapshot(store, backup_id):
        assert store.session is None
        return read(store, backup_id)

    monkeypatch.setattr(backups, "_write_records", with_retention_going_on)
    monkeypatch.setattr(cluster_backup_chunks, "raw_chunks", outside_the_snapshot)
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN) as source,
        open_database(mongo_url, driver, source.store.database.name) as reading,
        open_database(mongo_url, driver, f"chunks_{secrets.token_hex(4)}") as database,
    ):
        for name in ("early", "pruned"):
            made[name] = await stored_backup(source, "a", secrets.token_bytes(3 * 2**18), name=name)
        ring, file, target = source.keys.path, tmp_path / "fleet.backup", Store(database)
        await source.store.database[KEY_HOLDERS].delete_many({})
        new_key = (await rotate(source.store, ring, new_key=True, patience=5, tell=print)).key_id
        source.keys.reload()
        source.keys.active = new_key
        await backups.take_backup(Store(reading), ring, file, replace=False)

        with backups.checked_backup(file, ring) as checked:
            await restoring.restore(target, checked, print)

        only_new = KeyRing(
            tmp_path / "none", KeyFile(new_key, {new_key: KeyFile.read(ring).keys[new_key]})
        )
        found = {it.display_name: it for it in await target.records(CLUSTER_BACKUPS, "a").all({})}
        states = {name: each.state for name, each in found.items()}
        assert states == {"early": "VERIFIED", "late": "VERIFIED", "lost": "FAILED"}
        for name in ("early", "late"):
            await replace(source.backup_storage, store=target, keys=only_new).verify(found[name])
        assert await chunk_counts(target) == {made["early"].id: 2, made["late"].id: 1}
        await database.client.drop_database(database.name)
