"""Getting a database ready: the first start, the key check, migrations and indexes."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path

from adapters.key_ring import BrokenSeal, KeyRing
from adapters.mongo.indexes import ensure_indexes
from adapters.mongo.installation import (
    Installation,
    Migration,
    create_installation,
    migrate,
    read_installation,
)
from adapters.mongo.leases import Lease, Leases
from adapters.mongo.store import Store
from entities.access import DEFAULT_ACCOUNT, Role, TokenIn
from entities.errors import StartupError
from entities.registry import KINDS
from services.accounts import add_account
from services.reconcilers.tasks import race
from services.tokens import LOCAL_OPERATOR, add_token
from services.vpn_members import put_stored_clusters_into_vpns

OPERATOR_NAME = "operator"
_PROOF_BINDING = "installation"


async def prepare(store: Store, key_ring: Path, first_secret: Callable[[], str]) -> KeyRing:
    """`first_secret` is called on the first start only, before its token is stored."""
    leases = Leases(store)
    while (lease := await leases.acquire("start-up")) is None:  # noqa: ASYNC110
        await asyncio.sleep(0.25)
    try:
        work = asyncio.ensure_future(_prepare(store, lease, key_ring, first_secret))
        await race(work, leases.keep_renewing())
        return work.result()
    finally:
        await leases.release(lease)


async def installation_id(store: Store) -> str | None:
    """None before the first start."""
    installation = await read_installation(store)
    return installation.id if installation else None


async def _prepare(
    store: Store, lease: Lease, key_ring: Path, first_secret: Callable[[], str]
) -> KeyRing:
    installation = await read_installation(store)
    keys = _key_ring(key_ring, installation)
    if installation:
        await migrate(store, installation.format_version, _migrations(keys))
    await ensure_indexes(store.database, KINDS)
    if installation is None:
        secret = first_secret()
        await lease.fenced(lambda tx: _install(tx, keys, secret))
    return keys


def _migrations(keys: KeyRing) -> list[Migration]:
    """Only ever append. Each must be safe to run again after a crash."""
    return [partial(put_stored_clusters_into_vpns, keys=keys)]


def _key_ring(path: Path, installation: Installation | None) -> KeyRing:
    if installation is None:
        return KeyRing.load(path) if path.exists() else KeyRing.create(path)
    remedy = (
        "Its secrets are sealed under the key ring of its first start: put that file there, "
        "or name it in FLEETGRAPH_KEY_RING."
    )
    if not path.exists():
        raise StartupError(f"The database is in use already, but {path} is missing. {remedy}")
    keys = KeyRing.load(path)
    try:
        keys.open_bytes(installation.key_proof, _PROOF_BINDING)
    except BrokenSeal:
        raise StartupError(f"{path} does not belong to this database. {remedy}") from None
    return keys


async def _install(tx: Store, keys: KeyRing, secret: str) -> None:
    proof = keys.seal_bytes(b"", _PROOF_BINDING)
    latest = len(_migrations(keys)) + 1
    await create_installation(
        tx, Installation(id=secrets.token_hex(8), format_version=latest, key_proof=proof)
    )
    await add_account(tx, LOCAL_OPERATOR, DEFAULT_ACCOUNT)
    operator = TokenIn(name=OPERATOR_NAME, role=Role.ADMIN)
    await add_token(tx, LOCAL_OPERATOR, operator, secret, operator=True)
