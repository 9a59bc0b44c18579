"""Getting a database ready: the start-up lease, the key check, migrations and indexes."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from adapters.keys.ring import KeyRing
from adapters.mongo.indexes import ensure_indexes
from adapters.mongo.installation.identity import (
    Installation,
    create_installation,
    format_needed,
    migrate,
    read_installation,
    require_known_format,
    unfinished_restore,
)
from adapters.mongo.reconciling.leases import Lease, LeaseLost, Leases
from adapters.mongo.store import Store
from adapters.system.tasks import race
from entities.access.accounts import DEFAULT_ACCOUNT, Role, TokenIn
from entities.errors import StartupError, Unavailable
from entities.kubernetes.masking import Masking
from entities.registry import KINDS
from services.access.accounts import add_account
from services.access.tokens import LOCAL_OPERATOR, add_token
from services.installation.formats import FORMAT, MIGRATIONS, wait_for_older_servers
from services.installation.key_watch import report_keys
from services.installation.migrations.inputs import MigrationInputs

OPERATOR_NAME = "operator"
_KEY_REMEDY = (
    "Put the server's latest key ring there, or the file that `fleetgraph keys export` saved, or "
    "name it in FLEETGRAPH_KEY_RING. Nothing was changed."
)
T = TypeVar("T")

START_UP = "start-up"
"""No server can finish starting while this lease is held."""
_LOST = "The database was out of reach for too long, so this stopped. Run it again."


async def prepare(
    store: Store, key_ring: Path, first_secret: Callable[[], str], masking: Masking | None = None
) -> KeyRing:
    """`first_secret` is called on the first start only, before its token is stored."""
    # Also before the lease, which a newer server holds for as long as it migrates.
    require_known_format(await format_needed(store), FORMAT)
    return await exclusively(
        store,
        START_UP,
        lambda lease: _prepare(store, lease, key_ring, first_secret, masking or Masking()),
    )


async def installation_id(store: Store) -> str | None:
    """None before the first start."""
    installation = await whole_installation(store)
    return installation.id if installation else None


async def whole_installation(store: Store) -> Installation | None:
    """None before the first start."""
    require_known_format(await format_needed(store), FORMAT)
    installation = await read_installation(store)
    if installation is None and await unfinished_restore(store) is not None:
        raise StartupError(
            "A restore into this database has not finished, so records are missing. Run "
            "`fleetgraph restore` again."
        )
    return installation


async def current_installation(store: Store) -> Installation:
    if (installation := await whole_installation(store)) is None:
        raise StartupError("No server has used this database yet. Run `fleetgraph serve` first.")
    return installation


def ring_of(path: Path, installation: Installation) -> KeyRing:
    """The ring at `path`, if it is this database's, sealing with the key that it names."""
    if not os.path.exists(path):  # noqa: PTH110  # `Path.exists` raises for a closed folder.
        raise StartupError(f"The database is in use already, but {path} is missing. {_KEY_REMEDY}")
    keys = KeyRing.load(path)
    for proof in installation.proofs:
        if not keys.holds(proof):
            raise StartupError(
                f"{path} does not belong to this database, or is out of date: it lacks the key "
                f"{proof.key_id}. {_KEY_REMEDY}"
            )
    keys.adopt(installation.key_proof)
    return keys


async def exclusively(
    store: Store,
    name: str,
    work: Callable[[Lease], Awaitable[T]],
    on_waiting: Callable[[], None] = lambda: None,
) -> T:
    """Waits for whoever has the lease `name`, or for a dead holder's lease to expire."""
    leases = Leases(store)
    if (lease := await leases.acquire(name)) is None:
        on_waiting()
    while lease is None:
        await asyncio.sleep(0.25)
        lease = await leases.acquire(name)
    try:
        running = asyncio.ensure_future(work(lease))
        await race(running, leases.keep_renewing())
        return running.result()
    except LeaseLost:
        raise Unavailable(_LOST) from None
    finally:
        await leases.release(lease)


async def _prepare(
    store: Store, lease: Lease, key_ring: Path, first_secret: Callable[[], str], masking: Masking
) -> KeyRing:
    if installation := await whole_installation(store):
        keys = ring_of(key_ring, installation)
        migrations = [partial(each, inputs=MigrationInputs(keys, masking)) for each in MIGRATIONS]
        await migrate(store, installation.format_version, migrations, wait_for_older_servers)
    else:
        keys = _first_ring(key_ring)
    await ensure_indexes(store.database, KINDS)
    if installation is None:
        secret = first_secret()
        await lease.fenced(lambda tx: _install(tx, keys, secret))
    await report_keys(store, keys)
    return keys


def _first_ring(path: Path) -> KeyRing:
    return KeyRing.load(path) if os.path.lexists(path) else KeyRing.create(path)


async def _install(tx: Store, keys: KeyRing, secret: str) -> None:
    proof = keys.proof(keys.active)
    await create_installation(
        tx, Installation(id=secrets.token_hex(8), format_version=FORMAT, key_proof=proof)
    )
    await add_account(tx, LOCAL_OPERATOR, DEFAULT_ACCOUNT)
    operator = TokenIn(name=OPERATOR_NAME, role=Role.ADMIN)
    await add_token(tx, LOCAL_OPERATOR, operator, secret, operator=True)
