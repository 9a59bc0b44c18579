"""A cluster's link to its hub, on one of its nodes.

A namespace gives a packet's destination only one translation, so kube-proxy would not see one that
was translated beside it. The tunnel therefore ends in a namespace of its own. That turns VPN
addresses into Services' own, and hands the packets to the node over a veth pair, as a pod does.
The node needs no route to the VPN, so its own networks may overlap it.
"""

import asyncio
import hashlib
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv4Address, IPv4Network

import structlog

from adapters.wireguard import firewall
from adapters.wireguard.interface import MTU, WireGuard, remove_leftover, wireguard
from adapters.wireguard.programs import MACHINE, Namespace, private_namespace
from entities.base import now
from entities.vpns.gateway_protocol import ClusterPlan
from entities.vpns.wireguard import KEEPALIVE_SECONDS, Interface, Peer

log = structlog.get_logger()

_TRANSIT = IPv4Network("198.19.0.0/16")
"""Reserved for benchmarks, so no real network should use it."""
_TO_NODE_TABLE = 100
_INNER_LINK = "node"
_SESSION_LIFETIME = timedelta(minutes=3)


@dataclass(frozen=True)
class _Wiring:
    """Derived from the label, so that several gateways can share a machine."""

    label: str

    @property
    def _digest(self) -> str:
        return hashlib.sha256(self.label.encode()).hexdigest()

    @property
    def tunnel(self) -> str:
        return f"fgw{self._digest[:8]}"

    @property
    def outer_link(self) -> str:
        return f"fgv{self._digest[:8]}"

    @property
    def outer_address(self) -> IPv4Address:
        return _TRANSIT[int(self._digest[:4], 16) & ~1]

    @property
    def inner_address(self) -> IPv4Address:
        return self.outer_address + 1


class ClusterLink:
    def __init__(self, wiring: _Wiring, inside: Namespace, tunnel: WireGuard, key: str) -> None:
        self.tunnel = tunnel
        self._wiring, self._inside, self._private_key = wiring, inside, key
        self._plan: ClusterPlan | None = None

    async def apply(self, plan: ClusterPlan) -> None:
        before, self._plan = self._plan, plan
        if before is plan:
            return
        if before is None or before.routes != plan.routes:
            rules = firewall.service_rules(self.tunnel.name, plan)
            await firewall.load(self._inside, self._wiring.label, rules)
            log.info("the services were updated", services=len(plan.routes))
        if before is None or before.hub_endpoint != plan.hub_endpoint:
            await self._dial(plan)

    async def secure(self, plan: ClusterPlan) -> None:
        """Call it again now and then: the machine's firewall may have been reloaded, or the hub's
        name may lead elsewhere."""
        wiring = self._wiring
        await firewall.load(MACHINE, wiring.label, firewall.node_rules(wiring.inner_address))
        await MACHINE.configure(wiring.outer_link, "forwarding", 1)
        recent = now() - _SESSION_LIFETIME
        if self._plan and not any(each.at > recent for each in await self.tunnel.sightings()):
            if plan.hub_endpoint:
                log.warning("the hub does not answer; is its UDP port open?", hub=plan.hub_endpoint)
            await self._dial(plan)

    async def _dial(self, plan: ClusterPlan) -> None:
        if plan.hub_endpoint is None:
            log.warning("the VPN has no endpoint yet; run `fleetgraph gateway --endpoint HOST`")
        elif endpoint := await _resolved(plan.hub_endpoint):
            hub = Peer(plan.hub_public_key, [str(plan.cidr)], endpoint, KEEPALIVE_SECONDS)
            await self.tunnel.sync(Interface(self._private_key), [hub])


async def _resolved(endpoint: str) -> str | None:
    """`wg` cannot do this: it runs in a namespace that has no resolver."""
    host, _, port = endpoint.rpartition(":")
    try:
        found = await asyncio.get_running_loop().getaddrinfo(
            host.strip("[]"), port, type=socket.SOCK_DGRAM
        )
    except OSError as error:
        log.warning("cannot resolve the hub's name", hub=endpoint, cause=error.strerror)
        return None
    family, *_, (address, *_) = found[0]
    return f"[{address}]:{port}" if family == socket.AF_INET6 else f"{address}:{port}"


@asynccontextmanager
async def running_link(label: str, key: str, plan: ClusterPlan) -> AsyncIterator[ClusterLink]:
    wiring = _Wiring(label)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(firewall.unload, label)
        inside = await stack.enter_async_context(private_namespace())
        tunnel = await stack.enter_async_context(wireguard(wiring.tunnel, label, inside))
        await remove_leftover(wiring.outer_link, label)
        stack.push_async_callback(MACHINE.remove_link, wiring.outer_link)
        await _connect_to_node(wiring, inside)
        await _route(wiring, inside, plan)
        link = ClusterLink(wiring, inside, tunnel, key)
        await link.secure(plan)
        await link.apply(plan)
        log.info("to look at the tunnel", run=f"nsenter --net={inside.path} wg show")
        yield link


async def _connect_to_node(wiring: _Wiring, inside: Namespace) -> None:
    pair = ("type", "veth", "peer", "name", _INNER_LINK, "netns", inside.path)
    await MACHINE.ip("link", "add", "name", wiring.outer_link, *pair)
    for side, link, address in (
        (MACHINE, wiring.outer_link, wiring.outer_address),
        (inside, _INNER_LINK, wiring.inner_address),
    ):
        await side.ip("link", "set", "dev", link, "alias", wiring.label, "mtu", MTU, "up")
        await side.ip("address", "add", f"{address}/31", "dev", link)


async def _route(wiring: _Wiring, inside: Namespace, plan: ClusterPlan) -> None:
    """Routes by a packet's origin, since a Service's own address may also be one of the VPN's."""
    await inside.ip("address", "add", f"{plan.address}/32", "dev", wiring.tunnel)
    await inside.ip("route", "add", plan.cidr, "dev", wiring.tunnel)
    await inside.ip("route", "add", "default", "via", wiring.outer_address, "table", _TO_NODE_TABLE)
    await inside.ip("rule", "add", "iif", wiring.tunnel, "table", _TO_NODE_TABLE)
    # A new namespace inherits the machine's reverse-path filter.
    for interface in ("all", wiring.tunnel, _INNER_LINK):
        await inside.configure(interface, "rp_filter", 0)
        await inside.configure(interface, "forwarding", 1)
