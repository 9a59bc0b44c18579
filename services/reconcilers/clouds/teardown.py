"""Noticing that a site is unused, and sweeping it until the cloud shows nothing left."""

from adapters.mongo.store import Store
from entities.base import seconds_since
from entities.clouds.site import SITES
from entities.machines.unrecorded import unrecorded_instances
from entities.names import some_of
from entities.node_pools.pool import NODE_POOLS
from entities.records.record import SYSTEM
from entities.timing import TIMING
from services.clouds.sites import hold_sites, sites_of
from services.machines.life_cycle import machines_of, retire
from services.reconcilers.clouds.context import SiteContext
from services.reconcilers.clouds.inventory import in_order
from services.reconcilers.runtime.job import Superseded
from services.reconcilers.runtime.steps import Outcome, passed, pending, running

_EMPTY_SWEEPS = 3
_MOST_NAMED = 10


async def retire_if_unused(context: SiteContext) -> None:
    async def retire_unless_used(tx: Store) -> None:
        await hold_sites(tx, context.cluster)
        if not await _is_used(tx, context):
            await retire(tx, context.site)

    store = context.cloud_sites.store
    if not (context.is_home or context.machines or await _is_used(store, context)):
        await context.job.write(retire_unless_used)


async def keep_for_unrecorded(context: SiteContext) -> None:
    """Calls off the site's deletion if it holds machines that have no record."""
    site = context.site

    async def keep(tx: Store) -> None:
        metadata = site.metadata.model_copy(update={"deletion_timestamp": None})
        kept = site.model_copy(update={"marked_for_deletion": False, "metadata": metadata})
        await tx.records(SITES, site.account_name).save(site, kept.revised(SYSTEM))

    if unrecorded_instances(site, context.all_machines):
        await context.job.publish()
        await context.job.act(keep)
        raise Superseded


async def wait_for_machines(context: SiteContext) -> Outcome:
    """Machines that were never launched are not awaited: they wait for this site's deletion."""
    if launched := [each.metadata.name for each in context.machines if each.launch_requested_at]:
        return running(f"Waiting for machines to end: {some_of(launched, _MOST_NAMED)}.")
    return passed()


async def sweep(context: SiteContext) -> Outcome:
    site, counts = context.site, context.job.memory.counts
    if site.built_at is None:
        return passed()
    site.resources = in_order(await (await context.cloud()).sweep(context.owner))
    counts["empty sweeps"] = 0 if site.resources else counts["empty sweeps"] + 1
    if site.resources:
        remaining = site.remains()
        return pending(f"Still in {site.place.region}: {some_of(remaining, _MOST_NAMED)}.")
    if (
        counts["empty sweeps"] < _EMPTY_SWEEPS
        or seconds_since(site.built_at) < TIMING.cloud_visibility
    ):
        return pending("Making sure that the cloud has nothing more to show.")
    return passed()


async def _is_used(store: Store, context: SiteContext) -> bool:
    cluster, place = context.cluster, context.site.place
    pools = store.records(NODE_POOLS, cluster.account_name)
    return bool(
        unrecorded_instances(context.site, context.all_machines)
        or await pools.documents(cluster.contents() | {"place": place.document()}, ["_id"], limit=1)
        or await machines_of(store, cluster, {"spec.place": place.document()})
        or any(each.shares == place for each in await sites_of(store, cluster))
    )
