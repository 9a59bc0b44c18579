"""The addresses and names that Services have in their cluster's VPN."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network

from pydantic import Field

from entities.base import Document, Id, Model, value_at
from entities.mirror.observation import object_key
from entities.names import is_name
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden
from entities.vpns.gateway_protocol import Port, is_unicast


class Target(Model):
    """Where a Service is inside its cluster."""

    cluster_ip: str
    ports: list[Port]


class ServiceAddress(Record):
    """A Service's claim on an address. It is a record of its own so that an index keeps it
    unique, although any number of Services may have none."""

    global_vpn_name: str = Field(alias="globalVPNName")
    cluster_name: str
    cluster_id: Id
    namespace: str
    name: str
    address: str
    target: Target


def dns_zone(cluster_name: str) -> str:
    return f"svc.{cluster_name}.local"


def dns_name(claim: Document) -> str:
    return f"{claim['name']}.{claim['namespace']}.{dns_zone(claim['clusterName'])}"


def gateway_address(block: str) -> str:
    return str(IPv4Network(block).network_address + 1)


def free_addresses(block: str, taken: Collection[str]) -> Iterator[str]:
    """The lowest first, after the gateway's own."""
    hosts = map(str, IPv4Network(block).hosts())
    reserved = gateway_address(block)
    return (each for each in hosts if each != reserved and each not in taken)


def target_of(service: Document) -> Target | None:
    """None for a Service that cannot have an address."""
    cluster_ip = _cluster_ip(service)
    if cluster_ip is None or not all(is_name(part or "") for part in object_key(service)):
        return None
    ports = []
    for each in value_at(service, "spec.ports") or ():
        with suppress(ValueError):
            protocol = (each.get("protocol") or "TCP").lower()
            ports.append(Port(protocol=protocol, number=each.get("port")))
    return Target(cluster_ip=cluster_ip, ports=ports)


def why_no_address(service: Document, block: str) -> str:
    if value_at(service, "spec.type") == "ExternalName":
        return "An ExternalName Service is only an alias. Use the name that it stands for."
    if value_at(service, "spec.clusterIP") == "None":
        return "A headless Service has no address to lead to. Add an ordinary one for its pods."
    if target_of(service) is None:
        return "The VPN carries IPv4, and the Service has no IPv4 cluster address."
    if not block:
        return "The cluster has no block in its VPN; see its clusterSvcCIDR."
    return f"The cluster's block {block} is full. Delete a Service to free an address."


def _cluster_ip(service: Document) -> str | None:
    spec = service.get("spec") or {}
    for text in (spec.get("clusterIP"), *(spec.get("clusterIPs") or ())):
        with suppress(ValueError):
            if is_unicast(address := IPv4Address(str(text))):
                return str(address)
    return None


SERVICE_ADDRESSES = Kind(
    ServiceAddress,
    "service address",
    "service_addresses",
    name_path="name",
    key=("clusterName", "namespace", "name"),
    unique=(("clusterName", "address"),),
    orders={},
    lookups=(("globalVPNName",),),
    visibility=Hidden.FROM_GUESTS,
)
