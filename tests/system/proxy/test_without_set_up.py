"""From `fleetgraph serve` with no certificate to a working kubectl."""

import asyncio
from base64 import b64decode
from contextlib import asynccontextmanager, suppress

import pytest

from tests.support.api.managed_clusters import KUBECONFIG
from tests.support.api.operations import attach
from tests.support.components.kubectl import User
from tests.support.components.server import Server

pytestmark = pytest.mark.slow

NAMESPACES = ("get", "namespace/default", "--output=name")
FOUND = "namespace/default"


@asynccontextmanager
async def mapped_port(port):
    """As Docker and `kubectl port-forward` pass bytes on."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as listener:
        yield listener.sockets[0].getsockname()[1]


async def test_kubectl_works_at_any_address_and_after_a_new_key(tmp_path, control_plane, mongo_url):
    env = {"FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", "/kubectl_without_set_up?")}
    async with Server(tmp_path / "server", env | {"FLEETGRAPH_WORKERS": "2"}) as server:

        async def cli(*arguments, code=0, **env):
            done = await server.cli(*arguments, env=env)
            assert done.returncode == code, done.stderr
            return done.stdout + done.stderr

        await attach(server.api, "prod", control_plane.kubeconfig)
        issued = (await server.api.one(KUBECONFIG, name="prod"))["adminKubeconfig"]
        program = User(tmp_path / "program", {"text": b64decode(issued["value"]).decode()})
        # Connections go to the workers in turn.
        for _ in range(2):
            assert FOUND in await program.kubectl(*NAMESPACES)

        person = User(tmp_path / "person", {"text": ""})
        own = {"KUBECONFIG": str(person.home / "kubeconfig"), "FLEETGRAPH_TOKEN": server.token}
        async with mapped_port(server.port) as port:
            await cli("kubeconfig", "--all", "--merge", f"--url=http://127.0.0.1:{port}", **own)
            assert f"https://127.0.0.1:{port}/k8s/" in await person.kubectl("config", "view")
            assert FOUND in await person.kubectl(*NAMESPACES)
            assert "fleetgraph's proxy" in await cli("cluster", "attach", "again", code=1, **own)
            newest = (await cli("kubeconfig", "--list")).splitlines()[-1].split()[0]
            await cli("kubeconfig", "--revoke", newest)
            assert "revoked" in await person.refusal(*NAMESPACES)

        await server.stop()
        await cli("keys", "rotate")
        server.env = env
        await server.start()
        assert FOUND in await program.kubectl(*NAMESPACES)
        assert "Traceback" not in server.output
