"""One project in one region, as a `CloudSite`."""

from collections.abc import Sequence
from dataclasses import dataclass

from adapters.gcp import catalogue
from adapters.gcp.region import RegionApi
from adapters.gcp.resources import machines
from adapters.gcp.resources.firewall import set_firewall
from adapters.gcp.resources.inventory import as_resource, take_inventory
from adapters.gcp.resources.launch import launch
from adapters.gcp.resources.load_balancer import balance_over
from adapters.gcp.resources.network import ensure_network
from adapters.gcp.resources.static_address import assign_address
from adapters.gcp.resources.sweep import sweep
from entities.clouds.cloud import (
    CloudResource,
    Endpoint,
    Firewall,
    Instance,
    InstanceType,
    MachinePlan,
    Network,
    NetworkPlan,
    Owner,
    Region,
)


@dataclass(frozen=True)
class GcpSite:
    api: RegionApi

    async def regions(self) -> list[Region]:
        return await catalogue.list_regions(self.api)

    async def instance_types(self) -> list[InstanceType]:
        return await catalogue.list_instance_types(self.api)

    async def image(self, wanted: str | None, architecture: str) -> str:
        return await catalogue.find_image(self.api, wanted, architecture)

    async def ensure_network(self, owner: Owner, plan: NetworkPlan) -> Network:
        return await ensure_network(self.api, owner, plan)

    async def set_firewall(self, owner: Owner, network: Network, firewall: Firewall) -> None:
        await set_firewall(self.api, owner, firewall)

    async def launch(self, owner: Owner, network: Network, plan: MachinePlan) -> Instance:
        return await launch(self.api, owner, plan)

    async def instances(self, owner: Owner) -> list[Instance]:
        # One that never ran is left to `launch`, which alone can tell why it fails.
        owned = await machines.owned_instances(self.api, owner)
        return [machines.as_instance(one) for one in owned.values() if machines.has_started(one)]

    async def give_secret(self, owner: Owner, instance: Instance, secret: str) -> None:
        await machines.set_secret(self.api, owner, instance, secret)

    async def withdraw_secret(self, owner: Owner, instance: Instance) -> None:
        await machines.set_secret(self.api, owner, instance, None)

    async def route_endpoint(
        self, owner: Owner, network: Network, instances: Sequence[Instance]
    ) -> None:
        if network.details["endpoint"] == Endpoint.LOAD_BALANCER:
            await balance_over(self.api, owner, instances)
        elif network.endpoint:
            await assign_address(self.api, owner, network.endpoint, instances)

    async def console_output(self, instance: Instance) -> str:
        return await machines.console_output(self.api, instance)

    async def terminate(self, owner: Owner, instance: Instance) -> None:
        await machines.terminate(self.api, owner, instance)

    async def resources(self, installation_id: str, cluster_id: str | None) -> list[CloudResource]:
        inventory = await take_inventory(self.api, installation_id, cluster_id)
        return [as_resource(self.api, target, owner) for target, owner in inventory.owned.items()]

    async def sweep(self, owner: Owner) -> list[CloudResource]:
        return await sweep(self.api, owner)
