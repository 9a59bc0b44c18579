"""Devices on two real servers over one database, and the command that users run against them."""

import asyncio
import os
import secrets
import shutil
import stat
from contextlib import AsyncExitStack

import httpx
import pytest

from adapters.keys.ring import KeyRing
from tests.support.api.in_process import Api
from tests.support.api.vpns import (
    ENDPOINT,
    GET_DEVICE,
    GET_VPN,
    create_device,
    create_vpn,
    wireguard_tool,
)
from tests.support.components.server import Server
from tests.support.requirements import require

pytestmark = pytest.mark.slow

DEVICES = 500


@pytest.fixture(scope="module")
async def replicas(mongo_url, tmp_path_factory):
    directory = tmp_path_factory.mktemp("replicas")
    KeyRing.create(directory / "ring")
    env = {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?"),
        "FLEETGRAPH_KEY_RING": str(directory / "ring"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": secrets.token_hex(24),
    }
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(Server(directory / name, env)) for name in "ab"]


async def test_many_devices_on_two_replicas_all_get_addresses_of_their_own(replicas):
    admin = await replicas[0].api.new_account()
    async with AsyncExitStack() as stack:
        apis = []
        # Several small pools, because httpx searches a whole pool for every request.
        for server in replicas * 10:
            http = httpx.AsyncClient(
                base_url=server.url, trust_env=False, timeout=300, verify=False
            )
            apis.append(Api(await stack.enter_async_context(http), admin.token))
        devices = await asyncio.gather(
            *(create_device(apis[n % len(apis)], f"device-{n}") for n in range(DEVICES))
        )

    assert len({each["ipAddr"] for each in devices}) == DEVICES
    assert (await admin.one(GET_VPN, name="default"))["numAllocatedDevices"] == DEVICES


async def test_wireguards_own_tools_accept_the_file_that_the_command_writes(replicas):
    require(os.geteuid() == 0, "Run as root: wg-quick wants it.")
    require(shutil.which("wireguard-go"), "Install wireguard-go.")
    server = replicas[0]
    vpn = await create_vpn(server.api, endpoint=ENDPOINT, nonClusterUseAllowedIPs=["10.7.0.0/24"])

    result = await server.cli("vpn", "join", "laptop", "--dns")

    file = server.directory / "kl0.conf"
    assert f"sudo wg-quick up {file}" in result.stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    shown = await asyncio.to_thread(load_into_wireguard, wireguard_tool("wg-quick", "strip", file))
    interface, peer = (line.split("\t") for line in shown.splitlines())
    assert interface[1] == (await server.api.one(GET_DEVICE, name="laptop"))["publicKey"]
    assert (peer[0], peer[2], peer[-1]) == (vpn["gatewayPublicKey"], ENDPOINT, "25")
    assert sorted(peer[3].split(",")) == ["10.7.0.0/24", "100.64.0.0/10"]


def load_into_wireguard(config):
    """In namespaces that end with the script, as does the wireguard-go in them."""
    script = """
        mount -t tmpfs none /run
        wireguard-go trial >/dev/null 2>&1
        wg setconf trial /dev/stdin
        wg show trial dump
    """
    isolated = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child")
    return wireguard_tool(*isolated, "sh", "-ec", script, stdin=config)
