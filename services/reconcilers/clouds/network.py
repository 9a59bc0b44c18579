"""A site's network, its firewall, and where its endpoint leads."""

from entities.base import now
from entities.clouds.cloud import (
    ANYWHERE,
    Endpoint,
    Firewall,
    Instance,
    InstanceState,
    Network,
    NetworkPlan,
)
from entities.machines.machine import Machine, MachinePhase, MachineRole
from entities.machines.unrecorded import unrecorded_control_plane
from services.machines.unrecorded import unrecorded_in
from services.reconcilers.clouds.context import SiteContext


async def build(context: SiteContext) -> None:
    site, cloud = context.site, await context.cloud()
    site.built_at = now()
    await context.job.publish()
    plan = NetworkPlan(site.cidr, tuple(site.zones), site.endpoint)
    site.network = await cloud.ensure_network(context.owner, plan)
    site.is_changing_endpoint = False


async def wanted_firewall(context: SiteContext) -> Firewall:
    if not context.is_home:
        members = await _members(context)
        control_plane = [address for role, address in members if role is MachineRole.CONTROL_PLANE]
        return Firewall(api_sources=(), kubelet_sources=_addresses(control_plane))
    allowed = tuple(context.cluster.spec.api_cidrs) or (ANYWHERE,)
    if ANYWHERE not in allowed:
        # Nodes reach the endpoint over the internet, even from its own network.
        own = _addresses([address for _, address in await _members(context)])
        allowed = tuple(dict.fromkeys([*allowed, *own]))
    return Firewall(api_sources=allowed, kubelet_sources=())


async def _members(context: SiteContext) -> list[tuple[MachineRole, str | None]]:
    """The role and public address of each machine, with a record or without."""
    sites = [context.site, *(each for each in context.sites if each.id != context.site.id)]
    unrecorded = await unrecorded_in(
        context.cloud_sites.store, context.cluster, sites, context.all_machines
    )
    return [
        *((each.spec.role, each.public_address) for each in context.all_machines),
        *((each.role, each.public_address) for each in unrecorded),
    ]


async def set_firewall(context: SiteContext, network: Network, wanted: Firewall) -> None:
    await (await context.cloud()).set_firewall(context.owner, network, wanted)
    context.site.firewall = wanted


def wanted_targets(context: SiteContext) -> list[Instance]:
    site = context.site
    targets = [
        instance
        for machine in context.machines
        if _serves(machine)
        and (instance := site.instance(machine.metadata.name))
        and instance.state is InstanceState.RUNNING
    ]
    unrecorded = unrecorded_control_plane(site, context.all_machines)
    targets += [each for each in unrecorded if each.state is InstanceState.RUNNING]
    if site.endpoint is Endpoint.ADDRESS:
        return sorted(targets, key=lambda each: each.name not in site.routed)[:1]
    return targets if site.endpoint is Endpoint.LOAD_BALANCER else []


async def route(context: SiteContext, network: Network, targets: list[Instance]) -> None:
    if context.site.endpoint is not Endpoint.NONE:
        await (await context.cloud()).route_endpoint(context.owner, network, targets)
    context.site.routed = [each.name for each in targets]


def _serves(machine: Machine) -> bool:
    """The first machine needs the endpoint in order to start. Others get it once they are up."""
    return (
        machine.is_control_plane
        and not machine.marked_for_deletion
        and machine.phase is not MachinePhase.LOST
        and (machine.founds_cluster or machine.joined_at is not None)
    )


def _addresses(addresses: list[str | None]) -> tuple[str, ...]:
    return tuple(sorted({f"{each}/32" for each in addresses if each}))
