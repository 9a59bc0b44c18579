"""Snapshots as sealed chunks in the database."""

import os

import pytest

from adapters.mongo import backup_chunks
from adapters.mongo.backup_chunks import BACKUP_CHUNKS
from entities.cluster_backups.backup import BackupError, DamagedBackup
from services.cluster_backups import storage
from tests.support.cluster_backups import as_etcd_sends, empty_backup, in_parts, stored_backup

DATABASE = os.urandom(2**17 - 10)
"""Its checksum lies across two chunks."""


@pytest.fixture
async def backup(backend, api, monkeypatch):
    monkeypatch.setattr(storage, "CHUNK_BYTES", 2**16)
    return await stored_backup(backend, api.account, DATABASE)


def chunk(backup, index):
    return {"_id": f"{backup.id}/{backup.snapshot.chunk_name(index)}"}


async def test_a_snapshot_comes_back_as_it_was_sent(backend, backup, tmp_path):
    await backend.backup_storage.save_as(backup, tmp_path / "snapshot")

    assert backup.snapshot.chunks == 3
    assert (tmp_path / "snapshot").read_bytes() == as_etcd_sends(DATABASE)
    assert (tmp_path / "snapshot").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("a flipped bit", "was altered"),
        ("an empty chunk", "was altered"),
        ("a moved chunk", "was altered"),
        ("another backup's chunk", "was altered"),
        ("a lost chunk", "is missing"),
        ("a lost end", "checksum"),
        ("another backup's key", "no key"),
    ],
)
async def test_a_damaged_backup_is_refused(backend, api, backup, damage, words):
    chunks, second = backend.store.database[BACKUP_CHUNKS], chunk(backup, 1)
    other = await stored_backup(backend, api.account, DATABASE)
    data = (await chunks.find_one(second))["data"]
    replacements = {
        "a flipped bit": data[:500] + bytes([data[500] ^ 1]) + data[501:],
        "an empty chunk": b"",
        "a moved chunk": (await chunks.find_one(chunk(backup, 0)))["data"],
        "another backup's chunk": (await chunks.find_one(chunk(other, 1)))["data"],
    }
    await backend.backup_storage.verify(backup)
    if damage in replacements:
        await chunks.replace_one(second, {"data": replacements[damage]})
    elif damage == "a lost chunk":
        await chunks.delete_one(second)
    elif damage == "a lost end":
        backup.snapshot.chunks -= 1
    else:
        backup.sealed = other.sealed

    with pytest.raises(DamagedBackup, match=words):
        await backend.backup_storage.verify(backup)


@pytest.mark.parametrize("sent", [b"", as_etcd_sends(b""), as_etcd_sends(DATABASE)[:-1]], ids=len)
async def test_a_snapshot_that_arrives_incomplete_is_refused(backend, sent):
    with pytest.raises(DamagedBackup, match="checksum"):
        await backend.backup_storage.write(empty_backup(backend.keys, "a"), in_parts(sent))


async def test_nothing_is_written_to_a_disk_that_is_nearly_full(backend, api, monkeypatch):
    monkeypatch.setattr(backup_chunks, "SPARE_DISK_BYTES", 2**60)

    with pytest.raises(BackupError, match="disk has less"):
        await stored_backup(backend, api.account)


async def test_removing_one_backup_leaves_the_chunks_of_others(backend, api, backup):
    other = await stored_backup(backend, api.account)

    await (await backend.backup_storage.chunks_of(backup)).delete_all()

    await backend.backup_storage.verify(other)
    assert backup.id not in await backup_chunks.chunk_counts(backend.store)
