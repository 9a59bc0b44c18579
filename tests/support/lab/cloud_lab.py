"""The node lab behind the simulated clouds: each instance boots and runs its real user data.

The clouds have the same URLs inside the lab as outside it. Machines and endpoints can be reached
only from inside, so use `server`, `kubectl` or `reachable`.
"""

import secrets
import shutil
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

import pytest

from adapters.toolchain import HELM, MONGOD, locate
from tests.support.components.programs import KUBECTL
from tests.support.lab.data_centre import DataCentre
from tests.support.lab.images import BUSYBOX_IMAGE
from tests.support.lab.lifetime import NodeLab
from tests.support.lab.processes import SYSTEM_PATH
from tests.support.requirements import require


class CloudLab:
    image = BUSYBOX_IMAGE

    def __init__(self, directory):
        self.lab = NodeLab(directory)
        require(
            all(shutil.which(tool, path=SYSTEM_PATH) for tool in ("curl", "nft", "python3")),
            "The cloud lab needs curl, nft and python3: install .ci/system-packages",
        )
        self.downloads = {}
        """What machines can download, as bytes by `host/path`."""
        self._centres = [DataCentre(self.lab, subnet, self.downloads) for subnet in (1, 2)]

    async def __aenter__(self):
        # pytest has to be the first to import its plugins, to rewrite their assertions.
        from tests.support.aws.fixtures import SimulatedAws
        from tests.support.gcp.fixtures import SimulatedGcp

        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.lab)
            clouds = []
            for simulated, centre in zip((SimulatedAws, SimulatedGcp), self._centres, strict=True):
                clouds.append(await stack.enter_async_context(simulated(allocate=centre.allocate)))
                await stack.enter_async_context(centre.serving(clouds[-1]))
            self.aws, self.gcp = clouds
            self._running = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._running.aclose()

    def machine(self, instance_id):
        """The instance's `Machine`, also after its end. `eventually` can wait for it."""
        for centre in self._centres:
            if instance_id in centre.machines:
                return centre.machines[instance_id]
        raise AssertionError(f"{instance_id} has not booted")

    @property
    def server_env(self):
        return {
            "AWS_ENDPOINT_URL": self.aws.url,
            "FLEETGRAPH_GCP_ENDPOINT": self.gcp.url,
            "FLEETGRAPH_EGRESS_ALLOW": f"127.0.0.0/8,{self.lab.network.cidr}",
        }

    @asynccontextmanager
    async def server(self, directory, env=None):
        from tests.support.lab.cloud_lab_server import LabServer

        # From inside the lab, the server could not install these.
        for program in (MONGOD, HELM):
            await locate(program)
        server = LabServer(self.lab.network, directory, self.server_env | (env or {}))
        async with server:
            yield server

    async def kubectl(self, kubeconfig_text, *args, **options):
        """The output of kubectl, run in the lab. Options: `stdin`, `check`, `timeout`."""
        path = self.lab.directory / f"kubeconfig-{secrets.token_hex(8)}"
        path.write_text(kubeconfig_text)
        command = (await locate(KUBECTL), f"--kubeconfig={path}", *args)
        return await self.lab.network.run(*command, env={"HOME": str(path.parent)}, **options)

    async def reachable(self, access):
        """A `ClusterAccess` like this one that works from the test's own process."""
        port = await self.lab.network.forward(access.host, urlsplit(access.server).port)
        through = {"server": f"https://127.0.0.1:{port}", "tls_server_name": access.host}
        return access.model_copy(update=through)


@pytest.fixture
async def cloud_lab(tmp_path_factory):
    async with CloudLab(tmp_path_factory.mktemp("cloud")) as lab:
        yield lab
