"""A VPN's hub on this machine: one interface, one nftables table and a name server."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path

import structlog

from adapters.wireguard import firewall
from adapters.wireguard.interface import WireGuard, remove_leftover, wireguard
from adapters.wireguard.name_server import NameServer, name_server
from adapters.wireguard.programs import MACHINE
from entities.errors import StartupError
from entities.vpns.gateway_protocol import HubPlan, Member, PeerHandshake
from entities.vpns.wireguard import Interface, Peer

log = structlog.get_logger()

_IP_FORWARD = Path("/proc/sys/net/ipv4/ip_forward")


@dataclass(frozen=True)
class HubSetup:
    label: str
    """Marks what belongs to this gateway."""
    interface: str
    port: int
    dns: bool


class Hub:
    def __init__(self, setup: HubSetup, tunnel: WireGuard, names: NameServer | None) -> None:
        self.tunnel = tunnel
        self._setup, self._names = setup, names
        self._plan: HubPlan | None = None
        self._members: list[Member] | None = None

    async def apply(self, plan: HubPlan) -> None:
        """Call it often: it also drops the members that have expired since."""
        if self._plan is None or plan.networks != self._plan.networks:
            await self.secure(plan)
            await _warn_of_obstacles(self._setup.interface, plan)
        if (members := plan.current_members()) != self._members:
            peers = (Peer(each.public_key, [str(each.addresses)]) for each in members)
            await self.tunnel.sync(Interface(plan.private_key, listen_port=self._setup.port), peers)
            self._members = members
            log.info("the peers were updated", peers=len(members))
        if self._names:
            if plan is not self._plan:
                self._names.serve(plan)
            await self._names.keep_running()
        self._plan = plan

    async def call_back(self, seen: Sequence[PeerHandshake]) -> None:
        """Start handshakes: an idle member would only notice a restart when it rekeys."""
        keys = {each.public_key for each in self._members or ()}
        await self.tunnel.call([each for each in seen if each.public_key in keys])

    async def secure(self, plan: HubPlan) -> None:
        """Call it again now and then: reloading the machine's firewall or sysctls undoes it."""
        name = self._setup.interface
        await firewall.load(MACHINE, self._setup.label, firewall.hub_rules(name, plan))
        await MACHINE.configure(name, "forwarding", 1)


@asynccontextmanager
async def running_hub(setup: HubSetup, plan: HubPlan) -> AsyncIterator[Hub]:
    await remove_leftover(setup.interface, setup.label)
    await _require_free_addresses(plan)
    _require_free_port(setup.port)
    async with AsyncExitStack() as stack:
        # The table goes last, so that the interface is never without it.
        stack.push_async_callback(firewall.unload, setup.label)
        tunnel = await stack.enter_async_context(wireguard(setup.interface, setup.label, MACHINE))
        await MACHINE.ip(
            "address", "add", f"{plan.address}/{plan.cidr.prefixlen}", "dev", tunnel.name
        )
        names = None
        if setup.dns:
            names = await stack.enter_async_context(name_server(plan, Path("/run") / setup.label))
        hub = Hub(setup, tunnel, names)
        await hub.apply(plan)
        yield hub


async def _warn_of_obstacles(interface: str, plan: HubPlan) -> None:
    """Only warns: removing them would change how the machine treats non-VPN traffic."""
    if await firewall.machine_drops_forwarded_packets():
        inward, outward = f"-i {interface}", f"-o {interface}"
        matches = [inward, outward] if plan.networks else [f"{inward} {outward}"]
        log.warning(
            "this machine's firewall drops forwarded packets by default",
            allow_with="; ".join(f"iptables -I FORWARD {each} -j ACCEPT" for each in matches),
        )
    if plan.networks and not int(await asyncio.to_thread(_IP_FORWARD.read_text)):
        log.warning(
            "answers from nonClusterUseAllowedIPs cannot return while this machine does not route",
            allow_with="sysctl net.ipv4.ip_forward=1",
        )


async def _require_free_addresses(plan: HubPlan) -> None:
    for link in json.loads(await MACHINE.ip("-json", "-4", "address")):
        for each in link.get("addr_info", ()):
            if IPv4Address(each["local"]) in plan.cidr:
                raise StartupError(
                    f"The VPN's addresses {plan.cidr} include {each['local']}, which this machine "
                    f"has on {link['ifname']}. Use another machine, or a VPN with another CIDR."
                )


def _require_free_port(port: int) -> None:
    """wireguard-go would only log this, and carry on without a socket."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("", port))
        except OSError as error:
            raise StartupError(
                f"Cannot listen on UDP port {port}: {error.strerror}. "
                "Choose another with --endpoint HOST:PORT."
            ) from None
