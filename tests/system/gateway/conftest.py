import itertools
import secrets
from contextlib import AsyncExitStack

import pytest

from tests.support.components.server import Server
from tests.support.lab import vpn_lab
from tests.support.lab.network import Network
from tests.support.waiting import eventually


class Site:
    """A server, and the hub of its default VPN, started on its machine as a newcomer would."""

    def __init__(self, directory, network, numbers):
        self.directory, self.network = directory, network
        self._numbers = numbers

    async def start(self, stack, mongo_url):
        database = mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?")
        server = Server(self.directory / "server", {"FLEETGRAPH_MONGO_URL": database})
        self.server = await stack.enter_async_context(server)
        self.api = server.api
        self.url = f"http://{await self.network.gateway(0)}:{server.port}"
        await stack.enter_async_context(self.network.admitting(server.port))
        self.hub = await stack.enter_async_context(self.host())
        await stack.enter_async_context(self.hub.sharing_loopback(server.port))
        await self.start_hub()
        await eventually(self.hub_is_online)
        return self

    def host(self):
        number = next(self._numbers)
        return vpn_lab.host(self.network, self.directory / f"host{number}", number)

    async def start_hub(self, *options):
        self.gateway = await self.hub.start_gateway(
            "--endpoint", self.hub.address, "--data-dir", self.server.data_dir, *options
        )

    async def hub_is_online(self):
        return (await self.api.one(vpn_lab.GET_HUB))["gateway"]["online"]


@pytest.fixture(scope="module")
async def site(mongo_url, tmp_path_factory):
    vpn_lab.require_vpn_lab()
    async with Network() as network, AsyncExitStack() as stack:
        directory = tmp_path_factory.mktemp("vpn")
        yield await Site(directory, network, itertools.count(10)).start(stack, mongo_url)


@pytest.fixture
async def lab_site(node_lab, mongo_url, tmp_path):
    """On the network of the node lab."""
    vpn_lab.require_vpn_lab()
    async with AsyncExitStack() as stack:
        numbers = iter(node_lab.reserve_number, None)
        yield await Site(tmp_path, node_lab.network, numbers).start(stack, mongo_url)


@pytest.fixture
async def new_host(site):
    async with AsyncExitStack() as stack:
        yield lambda: stack.enter_async_context(site.host())


@pytest.fixture
def new_device(site, new_host):
    async def join(name):
        device = await new_host()
        await device.join(site.api, name, site.hub)
        return device

    return join
