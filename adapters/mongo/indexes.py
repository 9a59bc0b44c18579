"""The indexes that keep names unique and let every list be read in order."""

import asyncio
from collections.abc import Iterable
from typing import Any

import structlog
from pymongo import IndexModel
from pymongo.errors import NetworkTimeout

from adapters.mongo.backup_chunks import BACKUP_CHUNKS
from adapters.mongo.connection.client import Database
from adapters.mongo.failures import translated
from adapters.mongo.lists.counts import COUNT_VERSIONS
from adapters.mongo.lists.scans import list_indexes
from adapters.mongo.problems import TROUBLE_INDEX
from adapters.mongo.reconciling.leases import LEASES
from entities.access.accounts import TOKENS
from entities.problems.diagnosis import DIAGNOSES
from entities.records.idempotency import KEPT_RESULTS
from entities.records.kind import Kind

log = structlog.get_logger()


def wanted_indexes(kinds: Iterable[Kind[Any]]) -> dict[str, list[IndexModel]]:
    wanted = {kind.collection: _indexes(kind) for kind in kinds}
    # A request's token is found before its account is known.
    wanted[TOKENS.collection].append(IndexModel("digest", unique=True))
    wanted[KEPT_RESULTS.collection].append(IndexModel("expiresAt", expireAfterSeconds=0))
    wanted[LEASES] = [IndexModel("holder"), IndexModel("expiresAt", expireAfterSeconds=3600)]
    # This makes the collection, which concurrent transactions would otherwise race to do.
    wanted[COUNT_VERSIONS] = [IndexModel("_id")]
    # Made now, because a new collection ends a backup of the database that is under way.
    wanted[BACKUP_CHUNKS] = [IndexModel("_id")]
    return wanted


async def ensure_indexes(database: Database, kinds: Iterable[Kind[Any]]) -> None:
    wanted = wanted_indexes(kinds)
    with translated():
        await asyncio.gather(*(_build(database, name, each) for name, each in wanted.items()))


async def _build(database: Database, collection: str, indexes: list[IndexModel]) -> None:
    """A build goes on when its call times out, and asking again joins it. A database that is
    down fails the next call in another way."""
    while True:
        try:
            await database[collection].create_indexes(indexes)
            return
        except NetworkTimeout:
            log.info("waiting for indexes to be built", collection=collection)


def _indexes(kind: Kind[Any]) -> list[IndexModel]:
    paths = list_indexes(kind) | {("accountName", *each) for each in kind.lookups}
    indexes = [IndexModel(list(each)) for each in sorted(paths)]
    indexes += [TROUBLE_INDEX] if kind in DIAGNOSES else []
    keys = (each for each in (kind.key, *kind.unique) if each)
    return indexes + [IndexModel(["accountName", *each], unique=True) for each in keys]
