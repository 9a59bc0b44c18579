"""One WireGuard interface: the kernel's, or else wireguard-go's."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime

from adapters.wireguard.programs import (
    MACHINE,
    Daemon,
    Namespace,
    ProgramFailed,
    find,
    removed_if_killed,
)
from entities.errors import StartupError
from entities.vpns.gateway_protocol import PeerHandshake
from entities.vpns.wireguard import Interface, Peer, checked_endpoint, render_config

MTU = 1420
_PEERS_AT_ONCE = 500
_START_SECONDS = 30


class WireGuard:
    def __init__(self, name: str, namespace: Namespace, daemon: Daemon | None) -> None:
        self.name, self._namespace, self._daemon = name, namespace, daemon

    @property
    def is_running(self) -> bool:
        return self._daemon is None or self._daemon.is_running

    async def sync(self, interface: Interface, peers: Iterable[Peer]) -> None:
        """Peers that stay keep their sessions."""
        config = render_config(interface, peers)
        await self._namespace.run("wg", "syncconf", self.name, "/dev/stdin", stdin=config)

    async def sightings(self) -> list[PeerHandshake]:
        _own, *peers = (await self._namespace.run("wg", "show", self.name, "dump")).splitlines()
        return [
            PeerHandshake.model_construct(
                public_key=key,
                at=datetime.fromtimestamp(int(seconds), UTC),
                endpoint=_endpoint(endpoint),
            )
            for key, _, endpoint, _, seconds, *_ in map(str.split, peers)
            if seconds != "0"
        ]

    async def call(self, peers: Sequence[PeerHandshake]) -> None:
        """Start a handshake with each peer at its last endpoint, by turning keepalives on."""
        reachable = [(each.public_key, each.endpoint) for each in peers if each.endpoint]
        for start in range(0, len(reachable), _PEERS_AT_ONCE):
            on, off = [], []
            for key, endpoint in reachable[start : start + _PEERS_AT_ONCE]:
                on += ["peer", key, "endpoint", endpoint, "persistent-keepalive", "25"]
                off += ["peer", key, "persistent-keepalive", "off"]
            await self._namespace.run("wg", "set", self.name, *on)
            await self._namespace.run("wg", "set", self.name, *off)


def _endpoint(text: str) -> str | None:
    try:
        return checked_endpoint(text)
    except ValueError:
        return None


@asynccontextmanager
async def wireguard(name: str, owner: str, namespace: Namespace) -> AsyncIterator[WireGuard]:
    """An interface that is up in `namespace`. Its UDP socket stays in the machine's."""
    await remove_leftover(name, owner)
    async with AsyncExitStack() as stack:
        daemon = await _create(name, stack)
        if daemon is None and not namespace.path:
            # The kernel would go on forwarding, for expired and revoked devices too.
            await stack.enter_async_context(removed_if_killed(name))
        stack.push_async_callback(MACHINE.remove_link, name)
        await MACHINE.ip("link", "set", "dev", name, "alias", owner, "mtu", MTU)
        if namespace.path:
            await MACHINE.ip("link", "set", "dev", name, "netns", namespace.path)
            stack.push_async_callback(namespace.remove_link, name)
        await namespace.ip("link", "set", "dev", name, "up")
        yield WireGuard(name, namespace, daemon)


async def remove_leftover(name: str, owner: str) -> None:
    """The kernel's interfaces outlive a gateway that was killed together with its children."""
    for link in json.loads(await MACHINE.ip("-json", "link")):
        if link.get("ifname") != name:
            continue
        if link.get("ifalias") != owner:
            raise _taken(name)
        await MACHINE.remove_link(name)


def _taken(name: str) -> StartupError:
    return StartupError(
        f"This machine already has an interface {name}. Take it down, or choose another name "
        "with --interface."
    )


async def _create(name: str, stack: AsyncExitStack) -> Daemon | None:
    try:
        await MACHINE.ip("link", "add", "name", name, "type", "wireguard")
        return None
    except ProgramFailed as refusal:
        if "not permitted" in str(refusal):
            raise StartupError(
                "The gateway may not make network interfaces. In a container, it needs the "
                "capability NET_ADMIN."
            ) from None
        if not find("wireguard-go"):
            raise StartupError(
                "This kernel has no WireGuard, and the program wireguard-go is missing. "
                "On Debian or Ubuntu: apt-get install wireguard-go"
            ) from None
    # Its control sockets are files, so their names are shared between network namespaces.
    if name in (await MACHINE.run("wg", "show", "interfaces")).split():
        raise _taken(name)
    daemon = await Daemon.start("wireguard-go", "--foreground", name)
    stack.push_async_callback(daemon.stop)
    with suppress(TimeoutError):
        async with asyncio.timeout(_START_SECONDS):
            while daemon.is_running:
                with suppress(ProgramFailed):
                    await MACHINE.run("wg", "show", name, "listen-port")
                    return daemon
                await asyncio.sleep(0.05)
    raise ProgramFailed(f"wireguard-go did not start: {daemon.output}")
