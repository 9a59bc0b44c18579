"""Deleting a cluster's resources, dependants first."""

from typing import NamedTuple

from adapters.gcp import references as kinds
from adapters.gcp.references import Reference
from adapters.gcp.refusals import is_under_way
from adapters.gcp.region import RegionApi, together
from adapters.gcp.resources.inventory import as_resource, take_inventory
from entities.clouds.cloud import CloudError, CloudFailure, CloudResource, Owner

_STAGES = (
    {kinds.FORWARDING_RULES},
    # Before the machines, which are all that ties a target pool to the cluster.
    {kinds.BACKEND_SERVICES, kinds.TARGET_POOLS},
    {kinds.INSTANCES, kinds.INSTANCE_GROUPS, kinds.HEALTH_CHECKS, kinds.FIREWALLS, kinds.ROUTES},
    {kinds.DISKS, kinds.ADDRESSES},
    {kinds.SUBNETWORKS},
    {kinds.NETWORKS},
)


class _Obstacle(NamedTuple):
    reason: str
    is_under_way: bool


async def sweep(api: RegionApi, owner: Owner) -> list[CloudResource]:
    if not await api.zones():
        return []
    inventory = await take_inventory(api, owner.installation_id, owner.cluster_id)
    remaining = await _delete_in_stages(api, list(inventory.owned))
    if not remaining:
        # Something new may be missing from the lists. Any other kind holds on to one of these.
        roots = [api.own(kind, owner, "api") for kind in (kinds.HEALTH_CHECKS, kinds.ADDRESSES)]
        roots.append(api.own(kinds.NETWORKS, owner))
        unseen = [target for target in roots if target not in inventory.seen]
        remaining = await _delete_in_stages(api, unseen)
    return [as_resource(api, target, owner, reason) for target, reason in remaining.items()]


async def _delete_in_stages(api: RegionApi, targets: list[Reference]) -> dict[Reference, str]:
    remaining: dict[Reference, str] = {}
    under_way: Reference | None = None
    for stage in _STAGES:
        due = [target for target in targets if target.collection in stage]
        if under_way:
            remaining |= dict.fromkeys(due, f"waiting for {under_way} to be deleted")
            continue
        obstacles = await together(*(_delete(api, target) for target in due))
        for target, obstacle in zip(due, obstacles, strict=True):
            if obstacle:
                remaining[target] = obstacle.reason
                # A refused deletion does not block the rest, because machines cost money.
                if obstacle.is_under_way:
                    under_way = target
    return remaining


async def _delete(api: RegionApi, target: Reference) -> _Obstacle | None:
    try:
        await api.delete(target)
    except CloudError as error:
        if error.failure in (CloudFailure.TRANSIENT, CloudFailure.CREDENTIALS):
            raise
        return _Obstacle(str(error), is_under_way(error))
    return None
