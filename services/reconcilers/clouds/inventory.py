"""What the cloud shows of a site: one listing for all its machines, and all that it owns."""

from collections import Counter

from adapters.mongo.store import Store
from entities.base import now, seconds_since
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clouds.cloud import CloudResource, InstanceState
from entities.clouds.providers import provider_named
from entities.clouds.site import Site
from entities.events.entries import entry_about
from entities.events.event import AUDIT, AuditAction
from entities.machines.machine import Machine, MachinePhase
from entities.machines.unrecorded import unrecorded_instances
from entities.names import some_of
from entities.records.record import SYSTEM
from entities.timing import TIMING
from services.machines.life_cycle import machines_of
from services.reconcilers.clouds.context import SiteContext
from services.reconcilers.runtime.steps import waiting

_MOST_NAMED = 10


async def observe(context: SiteContext) -> bool:
    """Whether the latest listing succeeded."""
    site = context.site
    awaited = [each.id for each in context.machines if _awaits_listing(site, each)]
    return await context.steps.run(
        "instances",
        lambda: _list_instances(context, is_awaited=bool(awaited)),
        # Routing the endpoint's address to a machine changes the machine's public address.
        inputs=(awaited, list(site.routed)),
        rest=TIMING.pending_poll if awaited else TIMING.site_listing,
    )


async def list_resources(context: SiteContext) -> None:
    """Runs after each change, and again once the created resources must be visible."""
    site = context.site
    changes = [site.built_at, site.observed_at]
    is_fresh = any(each and seconds_since(each) < TIMING.cloud_visibility for each in changes)
    await context.steps.run(
        "resources",
        lambda: _list_resources(context),
        inputs=([each.id for each in site.instances], site.firewall, is_fresh),
        rest=float("inf"),
    )


def in_order(resources: list[CloudResource]) -> list[CloudResource]:
    return sorted(resources, key=lambda each: (each.type, each.id))


def _awaits_listing(site: Site, machine: Machine) -> bool:
    if machine.phase is MachinePhase.TERMINATING:
        return True
    if machine.phase not in (MachinePhase.LAUNCHING, MachinePhase.JOINING):
        return False
    instance = site.instance(machine.metadata.name)
    return bool(machine.instance_id) and not (instance and instance.state is InstanceState.RUNNING)


async def _list_instances(context: SiteContext, *, is_awaited: bool) -> None:
    site, cloud, began = context.site, await context.cloud(), now()
    found = sorted(await cloud.instances(context.owner), key=lambda each: (each.name, each.id))
    is_dated_ahead = site.observed_at and site.observed_at > began
    if is_awaited or is_dated_ahead or found != site.instances:
        site.instances, site.observed_at = found, began
    # Read after the listing: a machine's record is older than its instance.
    unrecorded = unrecorded_instances(
        site, await machines_of(context.cloud_sites.store, context.cluster)
    )
    names = [each.name for each in unrecorded]
    if new_names := [name for name in names if name not in site.unrecorded]:
        await context.job.write(lambda tx: _announce(tx, context, new_names))
    site.unrecorded = names


async def _announce(tx: Store, context: SiteContext, names: list[str]) -> None:
    message = (
        f"These machines have no record, and are kept: {some_of(names, _MOST_NAMED)}. Adopt or "
        "remove them with `fleetgraph unrecorded`."
    )
    details = {"changed_fields": ["unrecordedMachines"], "message": message}
    cluster = context.cluster.document()
    entry = entry_about(MANAGED_CLUSTERS, cluster, SYSTEM, AuditAction.UPDATE, **details)
    await tx.records(AUDIT, entry.account_name).insert(entry)


async def _list_resources(context: SiteContext) -> None:
    cloud = await context.cloud()
    found = await cloud.resources(context.cloud_sites.clouds.installation_id, context.cluster.id)
    context.site.resources = in_order(found)
    counts = Counter(each.type for each in found)
    if any(counts[kind] > 1 for kind in provider_named(context.site.place.provider).single_types):
        # Building the network again removes the duplicate.
        context.steps.report("network", waiting())
