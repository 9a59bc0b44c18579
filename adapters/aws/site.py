"""One AWS account in one region, as a `CloudSite`."""

from collections.abc import Sequence
from dataclasses import dataclass

from adapters.aws import catalogue
from adapters.aws.api import Api
from adapters.aws.resources import elastic_ip, join_secrets, load_balancer, machines, sweep
from adapters.aws.resources.firewall import set_firewall
from adapters.aws.resources.network import ensure_network
from adapters.aws.resources.tags import ADDRESS, TARGET_GROUP
from entities.clouds.cloud import (
    CloudResource,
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
class AwsSite:
    api: Api
    instance_profile: str
    home_region: str

    async def regions(self) -> list[Region]:
        return await catalogue.regions(self.api, self.home_region)

    async def instance_types(self) -> list[InstanceType]:
        return await catalogue.instance_types(self.api)

    async def image(self, wanted: str | None, architecture: str) -> str:
        return await catalogue.image(self.api, wanted, architecture)

    async def ensure_network(self, owner: Owner, plan: NetworkPlan) -> Network:
        return await ensure_network(self.api, owner, plan)

    async def set_firewall(self, owner: Owner, network: Network, firewall: Firewall) -> None:
        await set_firewall(self.api, owner, network, firewall)

    async def launch(self, owner: Owner, network: Network, plan: MachinePlan) -> Instance:
        return await machines.launch(self.api, owner, network, plan, self.instance_profile)

    async def instances(self, owner: Owner) -> list[Instance]:
        return await machines.instances(self.api, owner)

    async def give_secret(self, owner: Owner, instance: Instance, secret: str) -> None:
        await join_secrets.give(self.api, owner, instance, secret)

    async def withdraw_secret(self, owner: Owner, instance: Instance) -> None:
        await join_secrets.withdraw(self.api, owner, instance)

    async def route_endpoint(
        self, owner: Owner, network: Network, instances: Sequence[Instance]
    ) -> None:
        if ADDRESS in network.details:
            await elastic_ip.route(self.api, owner, network, instances)
        elif TARGET_GROUP in network.details:
            await load_balancer.route(self.api, network, instances)

    async def console_output(self, instance: Instance) -> str:
        return await machines.console_output(self.api, instance)

    async def terminate(self, owner: Owner, instance: Instance) -> None:
        await machines.terminate(self.api, owner, instance)

    async def resources(self, installation_id: str, cluster_id: str | None) -> list[CloudResource]:
        return await sweep.resources(self.api, installation_id, cluster_id)

    async def sweep(self, owner: Owner) -> list[CloudResource]:
        return await sweep.sweep(self.api, owner)
