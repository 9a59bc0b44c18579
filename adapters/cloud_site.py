"""One cloud account in one region, as the reconcilers see it.

Each method can be repeated after a crash at any point, finds what exists by its tags, and fails
only with `CloudError`. None waits for the cloud: any write that is not done yet raises `PENDING`.
"""

from collections.abc import Sequence
from typing import Protocol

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


class CloudSite(Protocol):
    async def regions(self) -> list[Region]:
        """Every region that the account can use, whichever this site is in."""

    async def instance_types(self) -> list[InstanceType]: ...

    async def image(self, wanted: str | None, architecture: str) -> str:
        """The id of the wanted image, checked, or else of the current Ubuntu LTS."""

    async def ensure_network(self, owner: Owner, plan: NetworkPlan) -> Network: ...

    async def set_firewall(self, owner: Owner, network: Network, firewall: Firewall) -> None:
        """Add and remove rules to match."""

    async def launch(self, owner: Owner, network: Network, plan: MachinePlan) -> Instance:
        """The machine of that name; it is never launched twice while it exists."""

    async def instances(self, owner: Owner) -> list[Instance]:
        """A machine that was just launched may be missing for a while."""

    async def give_secret(self, owner: Owner, instance: Instance, secret: str) -> None:
        """Put text of up to 8 KB where only this machine can read it, replacing what was there."""

    async def withdraw_secret(self, owner: Owner, instance: Instance) -> None: ...

    async def route_endpoint(
        self, owner: Owner, network: Network, instances: Sequence[Instance]
    ) -> None:
        """Point the stable endpoint at exactly these machines."""

    async def console_output(self, instance: Instance) -> str: ...

    async def terminate(self, owner: Owner, instance: Instance) -> None:
        """Begin to end the machine, with its disk and its secret."""

    async def resources(self, installation_id: str, cluster_id: str | None) -> list[CloudResource]:
        """What one cluster owns here, or all of an installation's clusters."""

    async def sweep(self, owner: Owner) -> list[CloudResource]:
        """Delete what can be deleted now, and return what remains, with what blocks it."""
