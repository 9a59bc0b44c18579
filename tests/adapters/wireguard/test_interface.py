"""In a network namespace of the test's own. A veth stands in for the kernel's WireGuard."""

import asyncio
import os
import sys

import pytest

from adapters.wireguard.programs import find, private_namespace
from tests.support.requirements import require
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

HUB = """
import asyncio
from adapters.wireguard import interface
from adapters.wireguard.programs import MACHINE

async def as_the_kernel(name, stack):
    await MACHINE.ip("link", "add", name, "type", "veth", "peer", "name", "other")

async def main():
    interface._create = as_the_kernel
    async with interface.wireguard("kl0", "owner", MACHINE):
        print("up", flush=True)
        await asyncio.sleep(600)

asyncio.run(main())
"""


async def test_a_killed_hub_leaves_no_interface_that_forwards():
    require(os.geteuid() == 0 and find("ip"), "Run as root, with iproute2 installed.")
    async with private_namespace() as namespace:
        command = ("nsenter", f"--net={namespace.path}", sys.executable, "-c", HUB)
        hub = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        try:
            assert await hub.stdout.readline() == b"up\n"
            assert "kl0" in await namespace.ip("link")
        finally:
            hub.kill()
            await hub.wait()

        async def is_gone():
            return "kl0" not in await namespace.ip("link")

        await eventually(is_gone)
