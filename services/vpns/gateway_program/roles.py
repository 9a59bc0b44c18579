"""The gateway's two roles, hub and cluster, and the state that each keeps on disk.

The state lets a gateway start while the server is down.
"""

import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import structlog
from filelock import FileLock, Timeout

from adapters.system.private_files import private_directory, write_private
from adapters.wireguard.cluster_link import running_link
from adapters.wireguard.hub import HubSetup, running_hub
from adapters.wireguard.interface import WireGuard
from entities.base import Model
from entities.errors import StartupError
from entities.vpns.gateway_protocol import (
    CLUSTER_PATH,
    HUB_PATH,
    MAX_SIGHTINGS,
    ClusterPlan,
    ClusterReport,
    GatewayReport,
    HubPlan,
    HubReport,
    PeerHandshake,
)
from entities.vpns.wireguard import WireGuardSecret, new_key_pair, public_key_of

log = structlog.get_logger()

P = TypeVar("P", bound=Model)
P_contra = TypeVar("P_contra", bound=Model, contravariant=True)
M = TypeVar("M", bound=Model)


class State:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def read(self, name: str, model: type[M]) -> M | None:
        path = self._directory / f"{name}.json"
        try:
            return model.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError):
            log.warning("a state file is damaged, and is ignored", path=str(path))
            return None

    def write(self, name: str, value: Model) -> None:
        """A full disk must not stop the gateway, or leave it an old plan to start from."""
        path = self._directory / f"{name}.json"
        try:
            write_private(path, value.model_dump_json().encode())
        except OSError as error:
            log.warning("cannot save a state file", path=str(path), cause=error.strerror)
            with suppress(OSError):
                path.unlink()

    def erase(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


@contextmanager
def exclusive_state(directory: Path) -> Iterator[State]:
    lock = FileLock(private_directory(directory) / "lock", mode=0o600)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        raise StartupError("This gateway is already running on this machine.") from None
    with held:
        yield State(directory)


class Network(Protocol[P_contra]):
    tunnel: WireGuard

    async def apply(self, plan: P_contra) -> None: ...

    async def secure(self, plan: P_contra) -> None: ...


class Role(Protocol[P]):
    path: str
    plan: type[P]

    def layout(self, plan: P) -> object:
        """The settings that cannot change without rebuilding the network."""

    def network(self, plan: P) -> AbstractAsyncContextManager[Network[P]]: ...

    def report(self, seen: list[PeerHandshake]) -> tuple[GatewayReport, bool]:
        """The next report, and whether it has changes that should be sent at once."""

    def delivered(self, report: GatewayReport) -> None: ...


@dataclass(frozen=True)
class HubOptions:
    vpn: str | None
    endpoint: str | None
    listen_port: int | None
    interface: str | None
    dns: bool


class _SavedHandshakes(Model):
    members: list[PeerHandshake]


class HubRole:
    path, plan = HUB_PATH, HubPlan

    def __init__(self, options: HubOptions, label: str, state: State) -> None:
        self._options, self._label, self._state = options, label, state
        self._reported: dict[str, PeerHandshake] = {}
        saved = state.read("sightings", _SavedHandshakes)
        self._saved = {each.public_key: each for each in saved.members} if saved else {}

    def layout(self, plan: HubPlan) -> object:
        return plan.cidr, plan.address, plan.private_key, self._setup(plan)

    @asynccontextmanager
    async def network(self, plan: HubPlan) -> AsyncIterator[Network[HubPlan]]:
        setup = self._setup(plan)
        async with running_hub(setup, plan) as hub:
            await hub.call_back(list(self._saved.values()))
            log.info(
                "the gateway is up",
                vpn=plan.vpn,
                interface=setup.interface,
                address=str(plan.address),
                udp_port=setup.port,
            )
            yield hub

    def report(self, seen: list[PeerHandshake]) -> tuple[GatewayReport, bool]:
        self._remember(seen)
        self._reported = {
            each.public_key: each for each in seen if self._reported.get(each.public_key) == each
        }
        news = [each for each in seen if each.public_key not in self._reported][:MAX_SIGHTINGS]
        return HubReport(endpoint=self._options.endpoint, sightings=news), bool(news)

    def delivered(self, report: GatewayReport) -> None:
        assert isinstance(report, HubReport)
        self._reported |= {each.public_key: each for each in report.sightings}

    def _remember(self, seen: list[PeerHandshake]) -> None:
        def has_moved(member: PeerHandshake) -> bool:
            saved = self._saved.get(member.public_key)
            return saved is None or saved.endpoint != member.endpoint

        if any(map(has_moved, seen)):
            self._saved = {each.public_key: each for each in seen}
            self._state.write("sightings", _SavedHandshakes(members=seen))

    def _setup(self, plan: HubPlan) -> HubSetup:
        options = self._options
        if options.vpn not in (None, plan.vpn):
            raise StartupError(f"The credential is for the VPN {plan.vpn}, not {options.vpn}.")
        if (endpoint := options.endpoint or plan.endpoint) is None:
            raise StartupError(
                "Say where devices reach this machine: `fleetgraph gateway --endpoint HOST`."
            )
        port = options.listen_port or int(endpoint.rpartition(":")[2])
        return HubSetup(self._label, options.interface or plan.interface, port, options.dns)


class ClusterRole:
    path, plan = CLUSTER_PATH, ClusterPlan

    def __init__(self, cluster: str, label: str, state: State) -> None:
        self._cluster, self._label = cluster, label
        if (secret := state.read("key", WireGuardSecret)) is None:
            secret = WireGuardSecret(private_key=new_key_pair().private_key)
            state.write("key", secret)
        self._private_key = secret.private_key

    def layout(self, plan: ClusterPlan) -> object:
        if plan.cluster != self._cluster:
            raise StartupError(
                f"The credential is for the cluster {plan.cluster}, not {self._cluster}."
            )
        return plan.cidr, plan.address, plan.hub_public_key

    @asynccontextmanager
    async def network(self, plan: ClusterPlan) -> AsyncIterator[Network[ClusterPlan]]:
        async with running_link(self._label, self._private_key, plan) as link:
            log.info("the gateway is up", cluster=plan.cluster, block=str(plan.block))
            yield link

    def report(self, seen: list[PeerHandshake]) -> tuple[GatewayReport, bool]:
        return ClusterReport(public_key=public_key_of(self._private_key)), False

    def delivered(self, report: GatewayReport) -> None:
        """Nothing to track: all its reports are the same."""
