"""Moving a database to a new key while its servers run.

Each step is stored before the next begins, so a rotation that stopped goes on where it was:

1. The key file gets a new key, which nothing is sealed with yet.
2. Once every running server holds that key, the database names it as the one to seal with.
3. Once every running server seals with it, each older value is sealed again.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from adapters.keys.file import KeyFile, is_writable
from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.mongo.installation.identity import Installation, set_proofs
from adapters.mongo.installation.key_holders import KeyHolder, key_holders
from adapters.mongo.installation.sealed_values import sealed_values, swap_seals
from adapters.mongo.reconciling.leases import Lease
from adapters.mongo.store import Store
from entities.errors import StartupError
from entities.records.seals import SealedPlace
from entities.registry import SEALED_PLACES
from services.installation.start import START_UP, current_installation, exclusively, ring_of

_POLL_SECONDS = 0.2
_MOST_PASSES = 10


class ServersBehind(Exception):
    """Not every server was ready in time. The rotation can be run again."""


@dataclass
class Rotated:
    key_id: str
    resealed: int = 0
    unopened: set[str] = field(default_factory=set)
    """The places of values that no key of the ring opens. They are left as they are."""


async def rotate(
    store: Store, path: Path, *, new_key: bool, patience: float, tell: Callable[[str], None]
) -> Rotated:
    """`patience` is the timeout, in seconds, of each of the two waits for the servers."""

    async def work(lease: Lease) -> Rotated:
        installation = await current_installation(store)
        rotation = _Rotation(store, lease, ring_of(path, installation), patience, tell)
        return await rotation.run(installation, new_key=new_key)

    return await exclusively(
        store, "key-rotation", work, lambda: tell("Waiting for another rotation to end.")
    )


@dataclass
class _Rotation:
    store: Store
    lease: Lease
    keys: KeyRing
    patience: float
    tell: Callable[[str], None]

    async def run(self, installation: Installation, *, new_key: bool) -> Rotated:
        keys = self.keys
        if installation.previous_proof:
            self.tell(f"Going on with the rotation to key {keys.active}.")
        elif (key_id := self._next_key(new_key=new_key)) != keys.active:
            await self._switch(installation, key_id)
        await self._wait(
            lambda: self._servers(lambda each: each.seals_with != keys.active),
            f"to seal with key {keys.active}",
        )
        rotated = Rotated(keys.active)
        # A write that was under way during a pass can still bring a value under an old key.
        for _ in range(_MOST_PASSES):
            if not sum([await self._reseal(place, rotated) for place in SEALED_PLACES]):
                await self.lease.fenced(lambda tx: set_proofs(tx, keys.proof(keys.active), None))
                return rotated
        raise StartupError(
            "Values keep being sealed under an old key. `fleetgraph doctor` lists the servers; "
            "restart any that it misses, and run this again."
        )

    def _next_key(self, *, new_key: bool) -> str:
        path = self.keys.path
        file = KeyFile.read(path)
        if file.active != self.keys.active:
            self.tell(f"Rotating to key {file.active}, which {path} already holds.")
            if new_key and is_writable(path):
                self.tell("That key is not new. If the ring has leaked, run this a second time.")
        elif new_key and not is_writable(path):
            raise StartupError(
                f"{path} is read-only, and holds no new key. Make a ring that has one with "
                "`fleetgraph keys export --add-key FILE`, put it in that file's place for every "
                "server, and run this again."
            )
        elif new_key:
            file = file.with_new_key()
            file.write(path)
            self.tell(f"Added key {file.active} to {path}.")
        self.keys.reload()
        return file.active

    async def _switch(self, installation: Installation, key_id: str) -> None:
        proof = self.keys.proof(key_id)

        def lacks_it(server: KeyHolder) -> bool:
            return not self.keys.is_among(key_id, server.proofs)

        async def switch_if_all_hold_it(start_up: Lease) -> list[str]:
            if not (behind := await self._servers(lacks_it)):
                await start_up.fenced(lambda tx: set_proofs(tx, proof, installation.key_proof))
            return behind

        async def attempt() -> list[str]:
            # Servers report their keys under this lease, so none starts between check and switch.
            return await self._servers(lacks_it) or await exclusively(
                self.store, START_UP, switch_if_all_hold_it
            )

        await self._wait(attempt, f"to find key {key_id} in their key rings")
        self.keys.adopt(proof)

    async def _servers(self, is_behind: Callable[[KeyHolder], bool]) -> list[str]:
        return [each.name for each in await key_holders(self.store) if is_behind(each)]

    async def _wait(self, behind: Callable[[], Awaitable[list[str]]], purpose: str) -> None:
        deadline, told = time.monotonic() + self.patience, ""
        while names := ", ".join(await behind()):
            if time.monotonic() >= deadline:
                raise ServersBehind(
                    f"These servers have yet {purpose}: {names}. Give each a copy of "
                    f"{self.keys.path}, or stop it, and run this again."
                )
            if names != told:
                self.tell(f"Waiting for servers {purpose}: {names}.")
                told = names
            await asyncio.sleep(_POLL_SECONDS)

    async def _reseal(self, place: SealedPlace, rotated: Rotated) -> int:
        """How many values it found to reseal, whether or not a writer got there first."""
        found = 0
        async for values in sealed_values(self.store, place, not_under=self.keys.active):
            swaps = []
            for value in values:
                try:
                    swaps.append((value, self.keys.reseal(value.sealed, value.binding)))
                except BrokenSeal:
                    rotated.unopened.add(place.describe(value.record_id))
            found += len(swaps)
            rotated.resealed += await swap_seals(self.store, place, swaps)
        if found:
            self.tell(f"Resealed {place.collection}.{place.path}: {found}.")
        return found


@dataclass
class KeyUsage:
    opened: Counter[str] = field(default_factory=Counter)
    """By key."""
    unopened: list[str] = field(default_factory=list)


async def open_all(store: Store, keys: KeyRing) -> KeyUsage:
    """Try to open every sealed value in the database."""
    census = KeyUsage()
    for place in SEALED_PLACES:
        async for values in sealed_values(store, place):
            for value in values:
                try:
                    keys.open_bytes(value.sealed, value.binding)
                    census.opened[value.sealed.key_id] += 1
                except BrokenSeal:
                    where = place.describe(value.record_id)
                    census.unopened.append(f"{where} under key {value.sealed.key_id}")
    return census
