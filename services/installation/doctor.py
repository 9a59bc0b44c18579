"""What `fleetgraph doctor` looks at. It changes no record, index or key."""

import re
import stat
from collections.abc import AsyncIterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from adapters.keys.file import KeyFile
from adapters.keys.ring import KeyRing
from adapters.mongo.indexes import wanted_indexes
from adapters.mongo.installation.health import compare_indexes, deployment
from adapters.mongo.installation.identity import Installation
from adapters.mongo.installation.key_holders import key_holders
from adapters.mongo.store import Store
from adapters.toolchain import Program
from adapters.toolchain.lookup import find, version_of
from entities.errors import StartupError
from entities.names import some_of
from entities.registry import KINDS
from services.installation.formats import FORMAT
from services.installation.key_rotation import open_all
from services.installation.pause import explained
from services.installation.start import ring_of, whole_installation


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    subject: str
    text: str


async def examine_program(program: Program, override: Path | None, cache: Path | None) -> Finding:
    name = program.executable
    try:
        path = await find(program, override=override, cache_dir=cache)
    except StartupError as error:
        return Finding(Verdict.FAILED, name, str(error))
    if path is None:
        text = f"Not here yet. {program.version} is fetched from conda-forge on first need."
        return Finding(Verdict.WARNING, name, text)
    if (version := await version_of(program, path)) is None:
        text = f"{path} does not run. Replace it, or name another in {program.setting}."
        return Finding(Verdict.FAILED, name, text)
    first_line = version.strip().partition("\n")[0][:80]
    if not re.search(program.suitable or "", version, re.MULTILINE):
        text = f"{path} says {first_line!r}, and fleetgraph is made for {program.version}."
        return Finding(Verdict.WARNING, name, text)
    return Finding(Verdict.OK, name, f"{first_line}, at {path}.")


def examine_key_file(path: Path) -> list[Finding]:
    """As far as that is possible without the database."""
    try:
        count, mode = len(KeyFile.read(path).keys), path.stat().st_mode
    except StartupError as error:
        return [Finding(Verdict.FAILED, "keys", str(error))]
    findings = [Finding(Verdict.OK, "keys", f"{path} is a key ring. Keys in it: {count}.")]
    if mode & (stat.S_IROTH | stat.S_IWOTH):
        text = f"Other users have access to {path}. Give it mode 0600."
        findings.append(Finding(Verdict.WARNING, "keys", text))
    return findings


async def examine_database(store: Store, key_ring: Path) -> AsyncIterator[Finding]:
    """Raises if an error makes the remaining checks pointless."""
    yield await _deployment(store)
    if (installation := await whole_installation(store)) is None:
        yield Finding(Verdict.WARNING, "database", "No server has used it yet.")
        return
    text = f"Installation {installation.id}, in format {installation.format_version}."
    if installation.format_version < FORMAT:
        yield Finding(Verdict.WARNING, "database", f"{text} The next start migrates it.")
    else:
        yield Finding(Verdict.OK, "database", text)
    if installation.pause:
        yield Finding(Verdict.WARNING, "reconcilers", explained(installation.pause))
    else:
        yield Finding(Verdict.OK, "reconcilers", "Not paused.")
    for finding in (*await _indexes(store), *await _keys(store, key_ring, installation)):
        yield finding


async def _deployment(store: Store) -> Finding:
    found = await deployment(store)
    text = f"MongoDB {found.version}, database {store.database.name!r}."
    if found.members:
        text += f" Members of the replica set: {found.members}."
    if not found.takes_writes:
        text += " This one is not the primary: name all of them in FLEETGRAPH_MONGO_URL."
    return Finding(Verdict.OK if found.takes_writes else Verdict.FAILED, "database", text)


async def _indexes(store: Store) -> list[Finding]:
    found = await compare_indexes(store, wanted_indexes(KINDS))
    faults = [
        (Verdict.FAILED, found.missing, "Missing: {}. A server's start builds them."),
        (Verdict.FAILED, found.different, "Not as wanted: {}. Drop them, and start a server."),
        (Verdict.WARNING, found.unknown, "Not used by this version, and slowing writes: {}."),
    ]
    findings = [
        Finding(v, "indexes", text.format(some_of(sorted(n)))) for v, n, text in faults if n
    ]
    return findings or [Finding(Verdict.OK, "indexes", f"All {len(found.matching)} are in place.")]


async def _keys(store: Store, path: Path, installation: Installation) -> list[Finding]:
    try:
        keys = ring_of(path, installation)
    except StartupError as error:
        return [Finding(Verdict.FAILED, "keys", str(error))]
    return [
        *examine_key_file(path),
        *await _secrets(store, keys, installation),
        await _servers(store, keys),
    ]


async def _secrets(store: Store, keys: KeyRing, installation: Installation) -> list[Finding]:
    census = await open_all(store, keys)
    current = census.opened.pop(keys.active, 0)
    text = f"Sealed with the current key {keys.active}, and opened: {current}."
    findings = [Finding(Verdict.OK, "secrets", text)]
    if census.opened or installation.previous_proof:
        text = (
            f"A rotation is unfinished. Still under older keys: {census.opened.total()}. "
            "Run `fleetgraph keys rotate --resume`."
        )
        findings.append(Finding(Verdict.WARNING, "secrets", text))
    elif (waiting := KeyFile.read(keys.path).active) != keys.active:
        text = f"The ring's key {waiting} is not in use yet. `fleetgraph keys rotate` moves to it."
        findings.append(Finding(Verdict.WARNING, "secrets", text))
    if unopened := sorted(census.unopened):
        text = (
            f"These do not open: {some_of(unopened)}. Put back a ring that has their key, "
            "or give those records new secrets."
        )
        findings.append(Finding(Verdict.FAILED, "secrets", text))
    return findings


async def _servers(store: Store, keys: KeyRing) -> Finding:
    servers = await key_holders(store)
    if lacking := sorted(s.name for s in servers if not keys.is_among(keys.active, s.proofs)):
        text = f"These lack key {keys.active}: {some_of(lacking)}. Give them a copy of {keys.path}."
        return Finding(Verdict.FAILED, "servers", text)
    names = some_of(sorted(each.name for each in servers))
    text = f"Running, with the current key: {names}." if servers else "None is running."
    return Finding(Verdict.OK, "servers", text)
