"""Moving the reserved address between machines. Each has room for one public address."""

from collections.abc import Sequence

from adapters.gcp.references import Reference
from adapters.gcp.refusals import invalid, pending
from adapters.gcp.region import RegionApi
from adapters.gcp.resources.launch import PUBLIC_ACCESS
from adapters.gcp.resources.machines import instance_reference, owned_instances
from adapters.gcp.resources.ownership import control_plane_tag
from entities.base import Document
from entities.clouds.cloud import Instance, Owner


async def assign_address(
    api: RegionApi, owner: Owner, address: str, instances: Sequence[Instance]
) -> None:
    if len(instances) > 1:
        raise invalid("a static address leads to one machine; several need a load balancer")
    chosen = instance_reference(api, instances[0]) if instances else None
    machines = await owned_instances(api, owner)
    if chosen and chosen not in machines:
        raise pending(f"{chosen} is not visible yet")
    tag = control_plane_tag(owner, api.region)
    for target, machine in machines.items():
        access = _access(machine)
        holds_it = access is not None and access.get("natIP") == address
        # An interrupted move leaves a machine with no way out to the internet.
        is_cut_off = access is None and tag in machine.get("tags", {}).get("items", [])
        if target != chosen and (holds_it or is_cut_off):
            await _replace_access(api, target, machine, {})
    if chosen and (_access(machines[chosen]) or {}).get("natIP") != address:
        await _replace_access(api, chosen, machines[chosen], {"natIP": address})


def _access(machine: Document) -> Document | None:
    return next(iter(machine["networkInterfaces"][0].get("accessConfigs", [])), None)


async def _replace_access(
    api: RegionApi, target: Reference, machine: Document, address: Document
) -> None:
    interface = machine["networkInterfaces"][0]["name"]
    if access := _access(machine):
        await api.change(
            target,
            "deleteAccessConfig",
            None,
            networkInterface=interface,
            accessConfig=access["name"],
        )
    await api.change(target, "addAccessConfig", PUBLIC_ACCESS | address, networkInterface=interface)
