"""Machines without a record, as after a restore. They are only terminated on request."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import IPv4Address

from entities.base import Document, Model, value_at
from entities.clouds.cloud import Instance, InstanceState
from entities.clouds.site import Site
from entities.machines.machine import Machine, MachineRole, is_control_plane_name
from entities.mirror import node_facts
from entities.records.kind import NAME


class UnrecordedMachine(Model):
    """An instance with a cluster's tags, or the node of one, that has no machine record."""

    name: str
    """Its name, which is also its node's."""
    role: MachineRole
    """What it is for."""
    pool_name: str | None = None
    """The node pool that its node names."""
    provider: str | None = None
    """`aws` or `gcp`."""
    region: str | None = None
    """Its region."""
    instance_id: str | None = None
    """The cloud's id for it."""
    instance_state: str | None = None
    """`starting`, `running` or `stopped`. Null if it has ended, or if the cluster has no pool on
    record in its region and cloud account."""
    public_address: str | None = None
    """Its address on the internet."""
    has_node: bool
    """Whether the mirror shows its node."""


def unrecorded_instances(site: Site, machines: Iterable[Machine]) -> list[Instance]:
    named = {each.metadata.name for each in machines}
    return [
        each
        for each in site.instances
        if each.name not in named and each.state is not InstanceState.ENDING
    ]


def unrecorded_control_plane(site: Site, machines: Iterable[Machine]) -> list[Instance]:
    found = unrecorded_instances(site, machines)
    return [each for each in found if is_control_plane_name(site.cluster_name, each.name)]


def unrecorded_machines(
    sites: Sequence[Site], machines: Sequence[Machine], nodes: Iterable[Document]
) -> list[UnrecordedMachine]:
    """`nodes` are mirrored ones that no machine names, and that the server once launched."""
    found = {each.name: each for each in map(_of_node, nodes)}
    for site in sites:
        for instance in unrecorded_instances(site, machines):
            found[instance.name] = _of_instance(site, instance, found.get(instance.name))
    return [found[name] for name in sorted(found)]


def _of_instance(site: Site, listed: Instance, node: UnrecordedMachine | None) -> UnrecordedMachine:
    is_member = is_control_plane_name(site.cluster_name, listed.name)
    by_name = MachineRole.CONTROL_PLANE if is_member else MachineRole.WORKER
    return UnrecordedMachine(
        name=listed.name,
        role=node.role if node else by_name,
        pool_name=node.pool_name if node else None,
        provider=site.place.provider.value,
        region=site.place.region,
        instance_id=listed.id,
        instance_state=listed.state.value,
        public_address=listed.public_address,
        has_node=node is not None,
    )


def _of_node(node: Document) -> UnrecordedMachine:
    return UnrecordedMachine(
        name=value_at(node, NAME),
        role=node_facts.role(node),
        pool_name=node_facts.pool_name(node),
        provider=node_facts.provider(node),
        region=node_facts.region(node),
        instance_id=node_facts.instance_id(node),
        public_address=next(_public_addresses(node), None),
        has_node=True,
    )


def _public_addresses(node: Document) -> Iterator[str]:
    for each in value_at(node, "status.addresses") or []:
        with suppress(ValueError):
            address = IPv4Address(each.get("address"))
            if each.get("type") == "ExternalIP" or address.is_global:
                yield str(address)
