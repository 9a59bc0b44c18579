import signal

import pytest

from app.demo import TOUR
from tests.support.api.hosted_clusters import GET, Kubectl, ports_of, processes_in
from tests.support.components.server import COMMAND, Server
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def demo_command(directory):
    script = directory / "demo.sh"
    script.write_text(f'#!/bin/sh\nexec "{COMMAND}" "$@" --demo\n')
    script.chmod(0o700)
    return script


async def finished(server):
    await eventually(lambda: "emo is ready" in server.output or "emo stopped" in server.output, 400)
    assert "The demo is ready" in server.output, server.output
    return await server.api.one(GET, name="demo")


async def test_the_demo_makes_a_real_cluster_that_outlives_a_killed_server(tmp_path):
    async with Server(tmp_path / "server", command=demo_command(tmp_path)) as server:
        hosted, kubectl = server.data_dir / "hosted", Kubectl(server.data_dir / "demo-kubeconfig")
        first = await finished(server)
        await kubectl("create", "namespace", "mine")
        assert len(processes_in(hosted)) == 4

        await server.stop(signal.SIGKILL)
        await eventually(lambda: not processes_in(hosted))
        await server.start()
        second = await finished(server)

        assert (second["id"], ports_of(second)) == (first["id"], ports_of(first))
        assert await kubectl("get", "namespace", "mine", "-o=name") == "namespace/mine\n"
        tour = await server.api.call(TOUR)
        (claim,) = tour["infra_listPVCs"]["edges"]
        assert claim["node"]["spec"]["volumeName"] == "demo-volume"
        assert tour["infra_getHelmRelease"]["status"]["isReady"]

        assert await server.stop() == 0
        assert processes_in(hosted) == {}
