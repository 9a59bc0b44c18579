"""The address and port at which the host cluster exposes a hosted API server."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address
from urllib.parse import urlsplit

from adapters.kubernetes import Failure, KubeClient
from entities.base import Document, objects_at
from entities.egress import EgressPolicy
from entities.errors import Unavailable
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.objects import upstream
from entities.hosted_clusters.objects.workloads import api_service, namespace_of
from entities.hosted_clusters.spec import HostedAccess, HostedAccessType
from entities.kubernetes.conditions import is_ready
from services.reconcilers.hosted_clusters.pods.objects import apply
from services.reconcilers.hosted_clusters.runner import Exposure
from services.reconcilers.runtime.steps import Outcome, failed, running
from services.reconcilers.workloads.pod_diagnosis import warnings_about

_SET_ADDRESS = "set spec.hosted.access.address"


async def expose(
    kube: KubeClient, egress: EgressPolicy, cluster: HostedCluster, known_host: str | None
) -> Exposure | Outcome:
    """With `known_host`, the nodes are not listed again."""
    access, status = cluster.spec.hosted.access, cluster.status.hosted
    earlier = urlsplit(status.endpoint if status else "")
    service = await apply(kube, api_service(cluster, earlier.port))
    (listening,) = (each for each in service["spec"]["ports"] if each.get("name") == "api")
    is_balanced = access.type is HostedAccessType.LOAD_BALANCER
    if access.address:
        offered = [access.address]
    elif is_balanced:
        offered = _balancer_addresses(service)
    elif known_host:
        offered = [known_host]
    else:
        offered = _node_addresses([each async for each in kube.items("/api/v1/nodes")])
    if not offered:
        return await _without_address(kube, cluster, service, is_balanced=is_balanced)
    # Workers and kubeconfigs still use the earlier address.
    offered.sort(key=lambda each: each != earlier.hostname)
    refusals = {each: egress.host_refusal(each) for each in offered}
    host = next((each for each in offered if not refusals[each]), None)
    if host is None:
        message = f"The endpoint cannot be used: {refusals[offered[0]]}. Or {_SET_ADDRESS}."
        return failed(message, Failure.EGRESS)
    port = listening["port" if is_balanced else "nodePort"]
    return Exposure(
        host,
        port,
        ports={"api": port},
        namespace=namespace_of(cluster),
        api_names=[upstream.inner_api_host(cluster)],
        etcd_names=list(upstream.etcd_hosts(cluster).values()),
    )


async def addresses_of(host: str, egress: EgressPolicy) -> list[str]:
    """The endpoint's IPv4 addresses, for where Kubernetes takes no name. There is at least one."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, family=socket.AF_INET)
    except OSError:
        raise Unavailable(
            f"The endpoint's name {host} has no IPv4 address yet. Check its DNS record."
        ) from None
    addresses = sorted({str(each[4][0]) for each in found})
    if refusal := next(filter(None, map(egress.host_refusal, addresses)), None):
        raise Unavailable(f"The endpoint {host} cannot be used: {refusal}.")
    return addresses


async def _without_address(
    kube: KubeClient, cluster: HostedCluster, service: Document, *, is_balanced: bool
) -> Outcome:
    if not is_balanced:
        message = f"No node of the host cluster has an IPv4 address. Add one, or {_SET_ADDRESS}."
        return failed(message, "NO_ADDRESS")
    warnings = await warnings_about(kube, namespace_of(cluster), service)
    waiting = "Waiting for the host cluster's load balancer controller to give an address."
    return running(" ".join([waiting, *warnings]))


def _balancer_addresses(service: Document) -> list[str]:
    entries = objects_at(service, "status.loadBalancer.ingress")
    offered = (each.get(key) for each in entries for key in ("hostname", "ip"))
    return [address for each in offered for address in _if_valid(each)]


def _node_addresses(nodes: list[Document]) -> list[str]:
    """Those of ready nodes first, and among them the external ones."""
    ranked = [
        (not is_ready(node), each["type"] != "ExternalIP", str(each["address"]))
        for node in nodes
        for each in objects_at(node, "status.addresses")
        if each.get("type") in ("ExternalIP", "InternalIP") and _is_ipv4(each.get("address"))
    ]
    return [each[-1] for each in sorted(ranked)]


def _is_ipv4(text: object) -> bool:
    with suppress(ValueError):
        return str(IPv4Address(text)) == text
    return False


def _if_valid(text: object) -> Iterator[str]:
    """The host cluster's answer ends up in certificates and commands, so it is validated."""
    with suppress(ValueError):
        if address := HostedAccess.model_validate({"address": text}).address:
            yield address
