"""A running server's part in a key rotation: it reloads its key file and reports its keys."""

import asyncio
import os
import socket
from contextlib import suppress

import structlog

from adapters.keys.ring import KeyRing
from adapters.mongo.installation.identity import read_installation
from adapters.mongo.installation.key_holders import KeyHolder, report_holder, withdraw_holder
from adapters.mongo.store import Store
from entities.errors import Unavailable

log = structlog.get_logger()

_POLL_SECONDS = 3.0
_SHUTDOWN_SECONDS = 1


async def watch_keys(store: Store, keys: KeyRing, pause: float = _POLL_SECONDS) -> None:
    """Runs until cancelled."""
    try:
        while True:
            await asyncio.sleep(pause)
            try:
                await _catch_up(store, keys)
            except Unavailable:
                continue
            except Exception:
                log.exception("following the key ring failed")
    finally:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_SHUTDOWN_SECONDS):
                await withdraw_holder(store, keys.holder)


async def report_keys(store: Store, keys: KeyRing) -> None:
    holder = KeyHolder(
        name=f"{socket.gethostname()} (process {os.getpid()})",
        seals_with=keys.active,
        proofs=[keys.proof(key_id) for key_id in keys.key_ids],
    )
    await report_holder(store, keys.holder, holder)


async def _catch_up(store: Store, keys: KeyRing) -> None:
    keys.reload()
    installation = await read_installation(store)
    if installation and not keys.adopt(installation.key_proof):
        log.error(
            "the key ring lacks the database's key, so secrets do not open; put the rotated file "
            "in its place",
            key=installation.key_proof.key_id,
            path=str(keys.path),
        )
    await report_keys(store, keys)
