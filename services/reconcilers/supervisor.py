"""Runs every reconciler. The record feed wakes them, and a periodic resync catches the rest."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

import structlog

from adapters.mongo.reconciling.leases import Leases
from adapters.mongo.store import Store
from adapters.mongo.transactions.abandoned import keep_aborting_abandoned
from adapters.system.tasks import race
from entities.clusters.cluster import CLUSTERS
from entities.errors import Unavailable
from entities.records.kind import NAME
from entities.timing import TIMING
from services.backend import Backend
from services.reconcilers.admission.deregister import admission_reconcilers
from services.reconcilers.clouds.reconcile import site_reconciler
from services.reconcilers.clusters.reconcile import is_movable, reconcile_cluster
from services.reconcilers.events.retention import retention_reconciler
from services.reconcilers.machines.reconcile import machine_reconciler
from services.reconcilers.node_pools.reconcile import pool_reconciler
from services.reconcilers.plugins.installation import installation_reconciler
from services.reconcilers.plugins.reconcile import plugin_reconciler
from services.reconcilers.releases.reconcile import release_reconciler
from services.reconcilers.runtime.controller import Controller, Reconciler
from services.records.feed import RecordFeed, patiently
from services.records.feed_topics import FellBehind, Topic

log = structlog.get_logger()

_REOPEN_SECONDS = 2
_Controllers = dict[str, Controller[Any]]


def reconcilers(backend: Backend) -> list[Reconciler[Any]]:
    return [
        Reconciler(
            CLUSTERS, partial(reconcile_cluster, backend), interruptible=True, is_movable=is_movable
        ),
        site_reconciler(backend),
        machine_reconciler(backend),
        pool_reconciler(backend),
        release_reconciler(backend),
        plugin_reconciler(backend),
        installation_reconciler(backend),
        retention_reconciler(backend),
        *admission_reconcilers(backend),
    ]


async def supervise(
    store: Store, feed: RecordFeed, leases: Leases, wanted: Sequence[Reconciler[Any]]
) -> None:
    """Runs until cancelled."""
    controllers = {each.kind.collection: Controller(store, leases, each) for each in wanted}

    def reconsider() -> None:
        for controller in controllers.values():
            controller.share.reconsider()

    try:
        await patiently(leases.join)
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
    topics = [Topic(controller.kind, scope=None) for controller in controllers.values()]
    async with aclosing(feed.follow(*topics)) as batches:
        async for changes in batches:
            if changes is None:
                for controller in controllers.values():
                    controller.any_cluster_may_have_changed()
                await _resync(controllers)
            for change in changes or ():
                await controllers[change.kind.collection].resync(change.id)
                if change.kind.collection == CLUSTERS.collection:
                    await _announce_cluster(store, controllers, change.id)


async def _announce_cluster(store: Store, controllers: _Controllers, cluster_id: str) -> None:
    found = await store.across_accounts(CLUSTERS, {"_id": cluster_id}, ("accountName", NAME))
    for controller in controllers.values():
        if found:
            controller.cluster_changed(found[0]["accountName"], found[0]["metadata"]["name"])
        else:
            controller.cluster_gone()


async def _resync_regularly(controllers: _Controllers) -> None:
    while True:
        await asyncio.sleep(TIMING.resync)
        await _resync(controllers)


async def _resync(controllers: _Controllers) -> None:
    for controller in controllers.values():
        await controller.resync()
