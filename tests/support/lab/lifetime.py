"""A lab from start to clean-up: its network, its images and its machines."""

import asyncio
import itertools
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from tests.support.components.programs import KUBERNETES_VERSION
from tests.support.lab import images, janitor
from tests.support.lab.cgroups import Cgroup
from tests.support.lab.machine import Machine
from tests.support.lab.network import Network
from tests.support.lab.processes import SYSTEM_PATH
from tests.support.requirements import require

_TOOLS = ("containerd", "ctr", "runc", "iptables", "ip", "nsenter", "unshare", "setpriv")


def require_node_lab():
    require(sys.platform == "linux" and os.geteuid() == 0, "The node lab needs root on Linux")
    missing = [
        str(tool)
        for tool in (*_TOOLS, images.BUSYBOX, "/usr/lib/cni/ptp")
        if not shutil.which(tool, path=SYSTEM_PATH)
    ]
    require(
        not missing,
        f"The node lab needs {', '.join(missing)}: install the packages in .ci/system-packages",
    )
    probe = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True)
    require(probe.returncode == 0, "The node lab must create namespaces: use a privileged machine")
    require(
        "cpuset" in Cgroup.own().paths,
        "The node lab needs cgroup v1: boot with systemd.unified_cgroup_hierarchy=0",
    )


class NodeLab:
    def __init__(self, directory):
        require_node_lab()
        name = f"fleetgraph-lab-{secrets.token_hex(4)}"
        self.directory = Path(directory).resolve() / name
        self.cgroup = Cgroup.own().child(name)
        self.network = Network()
        self.machines = []
        self._numbers = itertools.count(10)
        self._archives = {}
        self._building = asyncio.Lock()
        self._running = AsyncExitStack()

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            self.directory.mkdir(parents=True, mode=0o700)
            stack.push_async_callback(_dismiss, self._start_janitor())
            self.cgroup.create()
            await stack.enter_async_context(self.network)
            self._running = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._running.aclose()

    def reserve_number(self):
        """The last part of an address, unused in every subnet. Any thread may ask."""
        number = next(self._numbers)
        if number > 254:
            raise RuntimeError("A lab has only 245 addresses")
        return number

    async def boot(
        self, name, *, subnet=0, number=None, control_plane_images=True, version=KUBERNETES_VERSION
    ):
        """A machine that is ready for kubeadm, at the address that ends in `number`."""
        number = number or self.reserve_number()
        label = f"machine{number}"
        machine = Machine(name, self.directory / label, self.cgroup.child(label))
        self.machines.append(machine)
        self._running.push_async_callback(machine.kill)
        await machine.boot(self.network, number, subnet, version)
        await self.load(machine, *await images.worker_images(version))
        if control_plane_images:
            await self.load(machine, *await images.control_plane_images(version))
        return machine

    async def load(self, machine, *wanted):
        """Put `Image`s on a machine. Each name is built once."""
        for image in wanted:
            async with self._building:
                if image.name not in self._archives:
                    archive = self.directory / f"image{len(self._archives)}.tar"
                    await image.write(archive)
                    self._archives[image.name] = archive
            await machine.load_image(self._archives[image.name])

    def _start_janitor(self):
        return subprocess.Popen(
            [sys.executable, "-I", janitor.__file__, self.directory, *self.cgroup.paths.values()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )


async def _dismiss(janitor_process):
    _, errors = await asyncio.to_thread(janitor_process.communicate)
    if janitor_process.returncode:
        raise RuntimeError(f"The lab was not cleaned up: {errors}")
