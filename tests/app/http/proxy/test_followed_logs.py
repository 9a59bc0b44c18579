"""What a change of grants does to a subscription to a log."""

import json
from functools import partial

import pytest

from app.http.sockets.protocol import CloseCode
from services.access.authentication import Authenticator
from tests.support.api import grants
from tests.support.api.live import FOLLOW
from tests.support.api.operations import create_cluster
from tests.support.components.scripted_cluster import answer
from tests.support.components.sockets import CHANGES, connected
from tests.support.waiting import calls_to, eventually

POD = json.dumps({"spec": {"nodeName": "node", "containers": [{"name": "main"}]}}).encode()
CLUSTERS = "{ infra_listBYOKClusters { totalCount } }"


@pytest.fixture
async def following(proxy, api, cluster, timing):
    """A guest's socket, its subscription, the log's far end, and a call that changes the grant."""
    timing(revocation_poll=0.02)
    await create_cluster(api, "dev")
    guest = await grants.guest_with(api, clusterNames=["prod"], namespaces=["shop", "web"])

    async def hold(clusters, namespaces):
        changed = grants.grant_input(guest.name, clusterNames=clusters, namespaces=namespaces)
        await api.call(grants.UPDATE, grant=changed)

    cluster.reply = None
    async with connected(proxy.url.replace("http", "ws") + "/graphql", guest) as socket:
        log = await socket.start(FOLLOW, clusterName="prod", namespace="shop", name="web")
        (await cluster.next_held()).send(answer(200, POD, "Connection: close"))
        far = await cluster.next_held()
        far.send(answer(200, None))
        assert (await socket.next(log))["text"] == ""
        yield socket, log, far, hold


async def test_a_log_goes_on_until_its_own_namespace_is_lost(following, monkeypatch):
    socket, log, far, hold = following
    checks = calls_to(monkeypatch, Authenticator, "authenticate")

    async def sees(clusters):
        return await socket.next(await socket.start(CLUSTERS)) == {"totalCount": len(clusters)}

    for clusters, namespaces in ((["prod", "dev"], ["shop", "web"]), (["prod"], ["shop"])):
        await hold(clusters, namespaces)
        checks.clear()
        await eventually(lambda: len(checks) > 1)
        await eventually(partial(sees, clusters))
        far.send_chunk(b"line\n")
        assert (await socket.next(log))["text"] == "line\n"

    await hold(["prod"], ["web"])
    assert (await socket.closing())[0] == CloseCode.TRY_AGAIN
    assert await far.rest() == b""


async def test_a_log_does_not_keep_another_subscription_open(following):
    socket, _, _, hold = following
    await socket.subscribe(CHANGES, kind="Pod")

    await hold(["prod"], ["shop"])

    assert (await socket.closing())[0] == CloseCode.TRY_AGAIN
