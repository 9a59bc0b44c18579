"""Runs every reconciler. The record feed wakes them, and a periodic resync catches the rest."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

import structlog

from adapters.mongo.reconciling.leases import Leases
from adapters.mongo.store import Store
from adapters.mongo.transactions.abandoned import keep_aborting_abandoned
from adapters.system.discovery import modules_in
from adapters.system.tasks import race
from entities.errors import Unavailable
from entities.timing import TIMING
from services.backend import Backend
from services.reconcilers.runtime.controller import Controller, Reconciler
from services.records.feed import RecordFeed, retry_outages
from services.records.feed_topics import Change, FellBehind, Topic

log = structlog.get_logger()

_REOPEN_SECONDS = 2
_Controllers = dict[str, Controller[Any]]


def reconcilers(backend: Backend) -> list[Reconciler[Any]]:
    """Calls every public function in this package whose name ends in `_reconciler`."""
    factories = dict.fromkeys(
        factory
        for module in modules_in("services.reconcilers")
        for name, factory in vars(module).items()
        if name.endswith("_reconciler") and not name.startswith("_")
    )
    # Kinds with very many idle records come last, so that their resync delays no other.
    return sorted((each(backend) for each in factories), key=lambda each: not each.keeps_lease)


async def supervise(
    store: Store, feed: RecordFeed, leases: Leases, wanted: Sequence[Reconciler[Any]]
) -> None:
    """Runs until cancelled."""
    controllers = {each.kind.collection: Controller(store, leases, each) for each in wanted}

    def reconsider() -> None:
        for controller in controllers.values():
            controller.share.reconsider()

    try:
        await retry_outages(leases.join)
        await race(
            _keep_scheduling(store, feed, controllers),
            leases.keep_renewing(reconsider),
            keep_aborting_abandoned(store.database),
        )
    finally:
        await asyncio.gather(*(controller.stop() for controller in controllers.values()))
        await leases.release_all()


async def _keep_scheduling(store: Store, feed: RecordFeed, controllers: _Controllers) -> None:
    while True:
        try:
            await race(_follow_changes(store, feed, controllers), _resync_regularly(controllers))
        except Unavailable:
            log.warning("reconcilers are waiting for the database")
        except FellBehind:
            log.warning("reconcilers fell behind the changes, and will read every record")
        except Exception:
            log.exception("scheduling failed")
        await asyncio.sleep(_REOPEN_SECONDS)


async def _follow_changes(store: Store, feed: RecordFeed, controllers: _Controllers) -> None:
    followers = [each for each in controllers.values() if each.follows]
    kinds = {kind for each in controllers.values() for kind in (each.kind, *each.follows)}
    async with aclosing(feed.follow(*(Topic(kind, scope=None) for kind in kinds))) as batches:
        async for changes in batches:
            if changes is None:
                for controller in followers:
                    controller.wake_all()
                await _resync(controllers)
            for change in changes or ():
                if own := controllers.get(change.kind.collection):
                    await own.resync(change.id)
                await _wake_followers(store, followers, change)


async def _wake_followers(store: Store, followers: list[Controller[Any]], change: Change) -> None:
    kind = change.kind
    if concerned := [each for each in followers if kind in each.follows]:
        paths = "accountName", kind.name_path
        found = await store.across_accounts(kind, {"_id": change.id}, paths)
        for controller in concerned:
            controller.wake_followers(kind, found[0] if found else None)


async def _resync_regularly(controllers: _Controllers) -> None:
    while True:
        await asyncio.sleep(TIMING.resync)
        await _resync(controllers)


async def _resync(controllers: _Controllers) -> None:
    for controller in controllers.values():
        await controller.resync()
