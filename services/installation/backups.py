"""Taking a backup of a database in use, and checking one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from adapters.backup_file import BackupReader, BackupWriter, version_of
from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.mongo.backup_chunks import BACKUP_CHUNKS
from adapters.mongo.installation.identity import Installation, require_known_format
from adapters.mongo.installation.sealed_values import keys_in_use
from adapters.mongo.installation.snapshot import lasting_collections, read_batches, snapshot
from adapters.mongo.store import Store
from adapters.system.private_files import private_draft
from entities.base import Model, now
from entities.errors import StartupError
from entities.records.idempotency import packed, unpacked
from entities.records.record import Sealed
from entities.registry import SEALED_PLACES
from services.installation.cluster_backup_chunks import ChunkCopier, good_backups
from services.installation.formats import FORMAT
from services.installation.start import current_installation, ring_of


class Manifest(Model):
    time: datetime
    installation: Installation
    proofs: list[Sealed]
    """One for each key that its secrets need."""
    lost_keys: list[str]
    """Keys that the ring already lacked. One lost secret must not prevent every backup."""
    counts: dict[str, int]
    """Of the documents in each collection."""

    @property
    def key_ids(self) -> list[str]:
        return [each.key_id for each in self.proofs]


@dataclass(frozen=True)
class Backup:
    manifest: Manifest
    reader: BackupReader


async def take_backup(store: Store, key_ring: Path, path: Path, *, replace: bool) -> Manifest:
    try:
        _check_target(path, replace=replace)
        with private_draft(path, replace=replace) as file:
            return await _write(store, key_ring, BackupWriter(file))
    except OSError as error:
        raise StartupError(
            f"Cannot write the backup {path}: {error.strerror}. Name a file in a folder that you "
            "can write to and that has room."
        ) from None


@contextmanager
def checked_backup(path: Path, key_ring: Path) -> Iterator[Backup]:
    """A backup that is whole and unaltered, and whose keys are all in the ring."""
    try:
        if path.exists() and not path.is_file():
            raise StartupError(f"{path} is not a regular file, and a backup is read twice.")
        file = path.open("rb")
    except OSError as error:
        raise StartupError(f"Cannot read the backup {path}: {error.strerror}.") from None
    with file:
        reader = BackupReader(file, str(path))
        manifest = _manifest(reader)
        _check_signature(reader, manifest, _ring_for(manifest, key_ring))
        require_known_format(manifest.installation.format_version, FORMAT, "backup")
        yield Backup(manifest, reader)


def _check_target(path: Path, *, replace: bool) -> None:
    if not os.path.lexists(path):
        return
    if not path.is_file():
        raise StartupError(f"{path} is not a regular file. Name the file to write.")
    if not replace:
        raise StartupError(f"{path} exists. Choose another name, or replace it with --force.")
    with path.open("rb") as file:
        if path.stat().st_size and version_of(file) is None:
            raise StartupError(f"{path} is not a backup, so it is not replaced. Choose another.")


async def _write(store: Store, key_ring: Path, writer: BackupWriter) -> Manifest:
    # A wrong ring is refused before anything is copied.
    ring_of(key_ring, await current_installation(store))
    chunks = ChunkCopier(store, writer)
    await chunks.copy(await good_backups(store))
    async with snapshot(store) as frozen:
        manifest, keys = await _write_records(frozen, key_ring, writer)
        newest = await good_backups(frozen)
    await chunks.copy(newest)
    manifest.counts[BACKUP_CHUNKS] = chunks.count
    writer.finish(
        packed(manifest.document()).encode(),
        lambda checksum: keys.seal_bytes(b"", _binding(checksum)).data,
    )
    return manifest


async def _write_records(
    frozen: Store, key_ring: Path, writer: BackupWriter
) -> tuple[Manifest, KeyRing]:
    time, installation = now(), await current_installation(frozen)
    keys = ring_of(key_ring, installation)
    needed = {each.key_id for each in installation.proofs}
    for place in SEALED_PLACES:
        needed |= await keys_in_use(frozen, place)
    counts = {name: 0 for name in await lasting_collections(frozen) if name != BACKUP_CHUNKS}
    for collection in counts:
        async for batch, count in read_batches(frozen, collection):
            writer.add(collection, batch)
            counts[collection] += count
    proofs = [keys.proof(key_id) for key_id in sorted(needed.intersection(keys.key_ids))]
    lost = sorted(needed.difference(keys.key_ids))
    manifest = Manifest(
        time=time, installation=installation, proofs=proofs, lost_keys=lost, counts=counts
    )
    return manifest, keys


def _manifest(reader: BackupReader) -> Manifest:
    try:
        return Manifest.model_validate(unpacked(reader.ending.manifest.decode()))
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise reader.damaged("its manifest is unreadable") from None


def _ring_for(manifest: Manifest, path: Path) -> KeyRing:
    keys = KeyRing.load(path) if os.path.lexists(path) else None
    lacking = [each.key_id for each in manifest.proofs if not (keys and keys.holds(each))]
    if keys and not lacking:
        return keys
    raise StartupError(
        f"A backup holds no keys. This one needs key {', '.join(lacking)}, and {path} "
        f"{'lacks that' if keys else 'is missing'}. Give --keys the file that `fleetgraph keys "
        "export` saved, or the old server's key ring. Nothing was changed."
    )


def _check_signature(reader: BackupReader, manifest: Manifest, keys: KeyRing) -> None:
    """Otherwise anybody who can edit a backup and its checksum could add their own token."""
    signature = Sealed(key_id=manifest.installation.key_proof.key_id, data=reader.ending.signature)
    try:
        keys.open_bytes(signature, _binding(reader.ending.checksum))
    except BrokenSeal:
        raise reader.damaged("its signature is wrong, so it was altered or cut short") from None


def _binding(checksum: str) -> str:
    return f"backup/{checksum}"
