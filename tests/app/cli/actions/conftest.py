"""One account, whose cluster `prod` is a real control plane without kubelets or a scheduler."""

import secrets

import pytest

from tests.support.api import operations as ops
from tests.support.api.bindings import bound
from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of
from tests.support.components.sockets import listening
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def admin(live_backend, control_plane):
    async with client_of(live_backend) as http, listening(live_backend) as socket_url:
        api = await Api(http, OPERATOR_TOKEN).new_account()
        api.url = socket_url.replace("ws:", "http:").removesuffix("/graphql")
        await ops.create_cluster(api, "prod", kubeconfig=control_plane.kubeconfig)
        await bound(api, "prod", "fleetgraph:member")
        yield api
        await ops.detach_all(api)


@pytest.fixture
async def shop(control_plane):
    name = f"shop-{secrets.token_hex(3)}"
    await control_plane.kubectl("create", "namespace", name)
    await eventually(lambda: control_plane.get_json("serviceaccount/default", "-n", name))
    yield name
    await control_plane.kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture
def cli(run, admin, monkeypatch):
    monkeypatch.setenv("FLEETGRAPH_URL", admin.url)

    def command(*words, by=admin, cluster="prod"):
        monkeypatch.setenv("FLEETGRAPH_TOKEN", by.token)
        return run(*words, *(("-c", cluster) if cluster else ()))

    return command
