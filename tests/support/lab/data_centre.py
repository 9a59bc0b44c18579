"""Keeps one lab subnet in step with one simulated cloud."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import urlsplit

from tests.support.lab import machine_image
from tests.support.lab.cloud_config import CloudConfig
from tests.support.lab.endpoint import Endpoint
from tests.support.lab.metadata import serving_metadata


class DataCentre:
    def __init__(self, lab, subnet, downloads):
        self.machines = {}
        """By instance id."""
        self._lab, self._subnet, self._downloads = lab, subnet, downloads
        self._ids_by_address = {}
        self._ended = {}
        self._endpoints = {}
        self._lives = []

    def allocate(self):
        return f"10.77.{self._subnet}.{self._lab.reserve_number()}"

    @asynccontextmanager
    async def serving(self, cloud):
        """A fault of the lab's own is raised on leaving. One of the user data is on the console."""
        self._cloud, network = cloud, self._lab.network
        gateway, port = await network.gateway(self._subnet), urlsplit(cloud.url).port
        self._boot_settings = {
            "METADATA_URL": f"http://{gateway}",
            "DOWNLOAD_MIRROR": f"http://{gateway}/downloads",
            "SSM_URL": f"http://{gateway}:{port}",
        }
        listener = await network.socket()
        listener.bind((gateway, 80))
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(serving_metadata(listener, self._answer))
            await stack.enter_async_context(network.admitting(port))
            stack.push_async_callback(self._power_off, asyncio.create_task(self._follow()))
            yield

    async def _power_off(self, following):
        following.cancel()
        for ended in self._ended.values():
            ended.set()
        for outcome in await asyncio.gather(following, *self._lives, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def _follow(self):
        while True:
            running = {each.id: each for each in await asyncio.to_thread(self._cloud.instances)}
            for instance in running.values():
                if instance.id not in self._ended:
                    self._ended[instance.id] = asyncio.Event()
                    self._lives.append(asyncio.create_task(self._live(instance)))
            for instance_id in self._ended.keys() - running.keys():
                self._ended[instance_id].set()
            live = {key: each for key, each in self.machines.items() if each.is_running}
            for instance_id, machine in live.items():
                self._cloud.consoles[instance_id] = machine.log("console")
            await self._route(await asyncio.to_thread(self._cloud.endpoints), live)
            await asyncio.sleep(0.25)

    async def _route(self, wanted, live):
        for address in wanted.keys() - self._endpoints.keys():
            self._endpoints[address] = await Endpoint.open(self._lab.network, address, self._subnet)
        for address, endpoint in self._endpoints.items():
            targets = [live[each].address for each in wanted.get(address, ()) if each in live]
            await endpoint.lead_to(targets)

    async def _live(self, instance):
        try:
            config = CloudConfig(instance.user_data)
            machine = await self._boot(instance, config)
        except Exception as error:
            self._cloud.consoles[instance.id] = f"The lab could not boot this machine: {error!r}"
            raise
        self._ids_by_address[machine.address] = instance.id
        self.machines[instance.id] = machine
        booting = asyncio.create_task(config.run(machine))
        await self._ended[instance.id].wait()
        await machine.kill()
        # Whatever was running has died with the machine.
        with suppress(AssertionError, RuntimeError, OSError):
            await booting

    async def _boot(self, instance, config):
        machine = await self._lab.boot(
            instance.name,
            subnet=self._subnet,
            number=int(instance.private_address.rpartition(".")[2]),
            control_plane_images=machine_image.is_kubeadm_control_plane(config),
            version=machine_image.version_for(config),
        )
        await machine_image.install(machine, config, self._boot_settings)
        return machine

    def _answer(self, caller, method, path, headers):
        if caller not in self._ids_by_address:
            return 403, b"only machines have metadata"
        if path.startswith("/downloads/"):
            content = self._downloads.get(path.removeprefix("/downloads/"))
            return (404, b"") if content is None else (200, content)
        status, text = self._cloud.metadata(self._ids_by_address[caller], method, path, headers)
        return status, text.encode()
