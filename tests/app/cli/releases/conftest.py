import pytest

from tests.support.api.operations import attach
from tests.support.api.releases import CLUSTER, App
from tests.support.components.sockets import listening


@pytest.fixture(scope="module")
async def live_url(live_backend):
    async with listening(live_backend) as socket_url:
        yield socket_url.replace("ws:", "http:").removesuffix("/graphql")


@pytest.fixture
def cli(run, live_api, live_url, monkeypatch):
    monkeypatch.setenv("FLEETGRAPH_URL", live_url)
    monkeypatch.setenv("FLEETGRAPH_TOKEN", live_api.token)
    return run


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return App(live_api, control_plane, chart_repo)
