"""A server, its simulated clouds and its clients in a network namespace with only loopback.

Generated input is full of invented names and addresses. In here there is no route to any of them,
nor to a name server. The namespace belongs to one thread and to what that thread starts, so
everything that touches the server runs through `Sealed.run`.
"""

import json
import os
import re
import socket
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from tests.support.aws.cloud import SimulatedAws
from tests.support.components.server import Server
from tests.support.gcp.fixtures import SimulatedGcp
from tests.support.lab.network import Network
from tests.support.requirements import require

_SETTINGS = {
    "FLEETGRAPH_EGRESS_ALLOW": "127.0.0.1/32",
    "FLEETGRAPH_MAX_PROCESS_CLUSTERS": "0",
    "FLEETGRAPH_LOG_FORMAT": "json",
    "FLEETGRAPH_TRUSTED_PROXIES": "127.0.0.1",
    "FLEETGRAPH_CORS_ORIGINS": "https://app.example.com",
    "FLEETGRAPH_QUOTA_NODES": "100",
    # Otherwise a 429 would stand in for the answers that are being tested.
    "FLEETGRAPH_MAX_FAILED_SIGN_INS_PER_MINUTE": "1000000",
}


class Sealed:
    def __init__(self, network):
        self.run = network.inside
        self.server = self.gcp = self.aws = self.aws_keys = None
        self._lines_read = 0

    def new_errors(self):
        """What the server has logged as an error since the last call."""
        lines = self.server.output.split("\n")[self._lines_read : -1]
        self._lines_read += len(lines)
        return logged_errors(lines)

    async def _start(self, stack, directory, mongod_path, with_aws):
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        self.gcp = await stack.enter_async_context(SimulatedGcp())
        settings = _SETTINGS | {
            "FLEETGRAPH_GCP_ENDPOINT": self.gcp.url,
            "FLEETGRAPH_MONGOD_PATH": str(mongod_path),
        }
        if with_aws:
            self.aws = await stack.enter_async_context(SimulatedAws())
            self.aws_keys = await self.aws.create_stack_user()
            settings["AWS_ENDPOINT_URL"] = self.aws.url
        self.server = Server(directory, settings)
        # Agents are let in only where the public address is https, as behind a proxy.
        self.server.env["FLEETGRAPH_PUBLIC_URL"] = f"https://127.0.0.1:{self.server.port}"
        await stack.enter_async_context(self.server)
        assert Path(f"/proc/{self.server.process.pid}/ns/net").samefile("/proc/thread-self/ns/net")


def logged_errors(lines):
    entries = [json.loads(line) for line in lines if line.startswith("{")]
    return [
        f"{each['event']}\n{each.get('exception', '')}"
        for each in entries
        if each["level"] in ("error", "critical")
    ]


@asynccontextmanager
async def sealed_server(directory, mongod_path, *, with_aws):
    require(sys.platform == "linux" and os.geteuid() == 0, "A network namespace needs root.")
    require(not _has_resolving_daemon(), "nscd or an NSS module would resolve invented names.")
    async with Network() as network:
        await network.ip("link set lo up")
        sealed, stack = Sealed(network), AsyncExitStack()
        try:
            await sealed.run(sealed._start(stack, directory, mongod_path, with_aws))
            yield sealed
        finally:
            await sealed.run(stack.aclose())


def _has_resolving_daemon():
    """One that is asked over a Unix socket, which a network namespace does not cut."""
    settings = Path("/etc/nsswitch.conf")
    text = settings.read_text() if settings.exists() else ""
    sources = " ".join(re.findall(r"^hosts:([^#\n]*)", text, re.MULTILINE)).split()
    return Path("/var/run/nscd/socket").exists() or not set(sources) <= {"files", "dns"}
