"""dnsmasq on the hub's VPN address. Names other than Services' go to the machine's resolvers."""

import shutil
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import IPv4Address
from pathlib import Path

import structlog

from adapters.wireguard.programs import Daemon, ProgramFailed
from entities.vpns.gateway_protocol import HubPlan

log = structlog.get_logger()

_TTL_SECONDS = 5
# Were dnsmasq to give up root itself, the kernel would no longer end it with the gateway.
_AS_NOBODY = (
    *("--reuid=65534", "--regid=65534", "--clear-groups"),
    *("--inh-caps=-all,+net_bind_service", "--ambient-caps=+net_bind_service"),
)


class NameServer:
    def __init__(self, address: IPv4Address, directory: Path) -> None:
        self._address, self._directory = address, directory
        self._daemon: Daemon | None = None

    def serve(self, plan: HubPlan) -> None:
        hosts = "".join(f"{address} {name}\n" for name, address in plan.names.items())
        zones = "".join(f"server=/{zone}/\n" for zone in plan.zones)
        changed = [self._write("hosts", hosts), self._write("zones", zones)]
        if any(changed) and self._daemon:
            self._daemon.signal(signal.SIGHUP)

    async def keep_running(self) -> None:
        if self._daemon and self._daemon.is_running:
            return
        if self._daemon:
            log.warning("dnsmasq ended, and is being started again", output=self._daemon.output)
        daemon = self._daemon = await Daemon.start(
            "dnsmasq",
            *("--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--log-facility=-"),
            *("--bind-interfaces", f"--listen-address={self._address}"),
            *("--no-hosts", f"--local-ttl={_TTL_SECONDS}"),
            f"--addn-hosts={self._directory / 'hosts'}",
            f"--servers-file={self._directory / 'zones'}",
            privileges=_AS_NOBODY,
        )
        if not await daemon.says("started, version"):
            raise ProgramFailed(
                f"dnsmasq did not start: {daemon.output.strip()}. If another DNS server listens "
                "on all of this machine's addresses, narrow it, or pass --no-dns."
            )

    async def stop(self) -> None:
        if self._daemon:
            await self._daemon.stop()

    def _write(self, name: str, text: str) -> bool:
        path, draft = self._directory / name, self._directory / f"{name}.new"
        if path.exists() and path.read_text() == text:
            return False
        draft.write_text(text)
        draft.chmod(0o644)
        draft.replace(path)
        return True


@asynccontextmanager
async def name_server(plan: HubPlan, directory: Path) -> AsyncIterator[NameServer]:
    server = NameServer(plan.address, directory)
    _make_readable(directory)
    try:
        server.serve(plan)
        await server.keep_running()
        yield server
    finally:
        await server.stop()
        shutil.rmtree(directory, ignore_errors=True)


def _make_readable(directory: Path) -> None:
    directory.mkdir(exist_ok=True)
    directory.chmod(0o711)
