"""Noticing that a site is unused, and sweeping it until the cloud shows nothing left."""

from adapters.mongo.store import Store
from entities.clouds.site import SITES
from entities.machines.unrecorded import unrecorded_instances
from entities.names import some_of
from entities.node_pools.pool import NODE_POOLS
from entities.records.record import SYSTEM
from services.clouds.sites import hold_sites, sites_of
from services.machines.life_cycle import machines_of, retire
from services.reconcilers.clouds.context import Scene
from services.reconcilers.clouds.inventory import in_order
from services.reconcilers.runtime import intervals
from services.reconcilers.runtime.job import Superseded
from services.reconcilers.runtime.steps import Waiting, pending

_EMPTY_SWEEPS = 3
_MOST_NAMED = 10


async def retire_if_unused(scene: Scene) -> None:
    async def retire_unless_used(tx: Store) -> None:
        await hold_sites(tx, scene.cluster)
        if not await _is_used(tx, scene):
            await retire(tx, scene.site)

    if not (scene.is_home or scene.machines or await _is_used(scene.backend.store, scene)):
        await scene.job.write(retire_unless_used)


async def keep_for_unrecorded(scene: Scene) -> None:
    """Calls off the site's deletion if it holds machines that have no record."""
    site = scene.site

    async def keep(tx: Store) -> None:
        metadata = site.metadata.model_copy(update={"deletion_timestamp": None})
        kept = site.model_copy(update={"marked_for_deletion": False, "metadata": metadata})
        await tx.records(SITES, site.account_name).save(site, kept.revised(SYSTEM))

    if unrecorded_instances(site, scene.all_machines):
        await scene.job.publish()
        await scene.job.act(keep)
        raise Superseded


async def outlast_machines(scene: Scene) -> None:
    """A machine that was never launched is waiting for this site to go, not the reverse."""
    if launched := [each.metadata.name for each in scene.machines if each.launch_requested_at]:
        raise Waiting(f"Waiting for machines to end: {some_of(launched, _MOST_NAMED)}.")


async def sweep(scene: Scene) -> None:
    site, memory = scene.site, scene.steps.memory
    if site.built_at is None:
        return
    site.resources = in_order(await (await scene.cloud()).sweep(scene.owner))
    memory.empty_sweeps = 0 if site.resources else memory.empty_sweeps + 1
    if site.resources:
        remaining = site.remains()
        raise pending(f"Still in {site.place.region}: {some_of(remaining, _MOST_NAMED)}.")
    if memory.empty_sweeps < _EMPTY_SWEEPS or intervals.since(site.built_at) < intervals.VISIBILITY:
        raise pending("Making sure that the cloud has nothing more to show.")


async def _is_used(store: Store, scene: Scene) -> bool:
    cluster, place = scene.cluster, scene.site.place
    pools = store.records(NODE_POOLS, cluster.account_name)
    return bool(
        unrecorded_instances(scene.site, scene.all_machines)
        or await pools.documents(cluster.contents() | {"place": place.document()}, ["_id"], limit=1)
        or await machines_of(store, cluster, {"spec.place": place.document()})
        or any(each.shares == place for each in await sites_of(store, cluster))
    )
