"""Between a restore and `resume`: who gets in, what is shown, and what is held afterwards."""

import asyncio
import os
import pty
import re
import subprocess

import httpx
import pytest

from adapters.oidc import Issuers
from adapters.wireguard.server import GatewayServer
from entities.base import now
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.errors import Unauthenticated, Unavailable
from entities.releases.release import RELEASES
from entities.restores.restore import ClusterRestore
from entities.vpns.gateway_protocol import HUB_PATH, HubPlan
from services.agents.sign_in import cluster_id_of
from tests.support.api import hosted_clusters, managed_clusters, releases, vpns
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
    with_issuers,
)
from tests.support.api.operations import create_cluster
from tests.support.components import agents, sockets
from tests.support.components.oidc import bare_issuer
from tests.support.restores import Restored, http_root
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

WITH_AGENTS = {"public_url": "https://127.0.0.1:1"}
ANY_QUERY = "{ infra_listClusters { totalCount } }"
ISSUE = """mutation ($rotate: Boolean) {
  infra_issueVPNGatewayCredential(gvpn: "default", rotate: $rotate) { secret }
}"""
EXPIRY = "query ($name: String!) { infra_getCluster(name: $name) { expiryHeld } }"


@pytest.fixture
async def old(mongo_url, tmp_path, gcp):
    """An operator of the server whose backup is restored. No reconciler runs there."""
    settings = WITH_AGENTS | {"gcp_endpoint": gcp.url, "max_process_clusters": 1}
    async with (
        recycled_backend(mongo_url, tmp_path / "old", OPERATOR_TOKEN, **settings) as backend,
        client_of(backend) as http,
    ):
        api = Api(http, OPERATOR_TOKEN)
        api.store = backend.store
        yield api


@pytest.fixture
def restored(mongo_url, tmp_path, gcp):
    return Restored(mongo_url, tmp_path, tmp_path / "old/key-ring.json", gcp_endpoint=gcp.url)


async def status_of(http, token):
    return (await Api(http, token).post(ANY_QUERY)).status_code


async def plan_for(url, credential):
    """As a gateway asks. It takes its network down on `Unauthenticated`."""
    server = GatewayServer(url + HUB_PATH, credential, lambda: None, HubPlan)
    try:
        return await server.new_plan()
    finally:
        await server.aclose()


async def answered_on_a_terminal(server, answer, *arguments):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    env = os.environ | server.env | {"FLEETGRAPH_DATA_DIR": str(server.data_dir)}
    try:
        return await asyncio.to_thread(
            subprocess.run, [server.command, *arguments], stdin=theirs, env=env, capture_output=True
        )
    finally:
        os.close(ours)
        os.close(theirs)


async def test_only_operators_get_in_until_somebody_confirms_what_comes_back(old, restored):
    leaver, stayer = await old.with_role("admin", "leaver"), await old.with_role("viewer", "stayer")
    await vpns.create_vpn(old, endpoint=vpns.ENDPOINT)
    await vpns.create_device(old, "stolen-laptop")
    hub = (await old.one(ISSUE))["secret"]
    await create_cluster(old, "edge")
    agent = await agents.token_of(old, "edge")
    chart = {"chartRepoURL": "https://127.0.0.1:1", "chartName": "db"}
    rolled_out = {"status.ledger.finished": 1}
    for name, state in {
        "db": {},
        "settled": rolled_out,
        "healing": rolled_out | {"spec.correctDrift": True},
        "repairing": rolled_out | {"repairs": 1},
        "going": rolled_out | {"markedForDeletion": True},
    }.items():
        release = releases.release_input(name, **chart)
        await old.call(releases.CREATE, cluster="edge", release=release)
        await old.store.records(RELEASES, "default").set({"metadata.name": name}, state)
    await restored.take_backup(old.store)
    newer_hub = (await old.one(ISSUE, rotate=True))["secret"]
    told = await restored.restore()

    async with (
        restored.started(**WITH_AGENTS) as (backend, operator),
        sockets.listening(backend) as socket_url,
    ):
        url, http = http_root(socket_url), operator.http
        assert [await status_of(http, each.token) for each in (leaver, operator)] == [503, 200]
        async with httpx.AsyncClient(base_url=url, trust_env=False) as browser:
            sent = {"json": {"token": leaver.token}, "headers": {"Origin": url}}
            assert (await browser.post("/auth/session", **sent)).status_code == 503
        with bare_issuer() as issuer:
            trusting = with_issuers(backend, Issuers([issuer.trusted()]))
            async with client_of(trusting) as with_issuer:
                assert await status_of(with_issuer, issuer.token()) == 503
        for credential in (hub, newer_hub):
            with pytest.raises(Unavailable, match="fleetgraph resume"):
                await plan_for(url, credential)
        with pytest.raises(Unavailable):
            await cluster_id_of(backend, agent)

        shown = await restored.command("resume", code=1)
        rows = re.findall(r"default +(\S.*?)   +(\S.*?)   +([0-9a-f]{24})$", shown, re.MULTILINE)
        ids = {name: found for _, name, found in rows}
        assert sorted(kind for kind, _, _ in rows) == [
            "VPN device",
            "admin token",
            "agent token",
            "gateway",
            "operator token",
            "viewer token",
        ]
        assert ids["operator"] in told
        assert dict(re.findall(r"release edge/(\w+) +(\w+ \w+ \w+)", shown)) == {
            "db": "The recorded version",
            "healing": "Its drift is",
            "repairing": "Its drift is",
            "going": "It is uninstalled",
        }
        assert "--yes" in shown

        revoking = [f"--revoke={ids[name]}" for name in ("leaver", "stolen-laptop", "edge")]
        refused = await restored.command("resume", *revoking, "--revoke", stayer.token, code=1)
        assert "Nothing was revoked" in refused
        assert stayer.token not in refused
        assert ids["leaver"] not in await restored.command("resume", *revoking)
        assert (await answered_on_a_terminal(restored.server, b"\n", "resume")).returncode == 1
        assert await status_of(http, stayer.token) == 503
        assert (await answered_on_a_terminal(restored.server, b"y\n", "resume")).returncode == 0

        assert [await status_of(http, each.token) for each in (leaver, stayer)] == [401, 200]
        assert (await plan_for(url, hub)).members == []
        with pytest.raises(Unauthenticated):
            await cluster_id_of(backend, agent)


async def test_a_restore_that_the_backup_caught_running_is_listed(old, restored):
    await create_cluster(old, "host")
    for name, ended in (("running", None), ("done", now())):
        cluster = hosted_clusters.hosted_input(name, {}, {"hostCluster": "host"})
        await old.call(hosted_clusters.CREATE, c=cluster)
        restore = ClusterRestore(
            backup_id="any", version="v1.34.3", backup_time=now(), revision=1, finished_at=ended
        )
        clusters = old.store.records(BUILT_CLUSTERS, "default")
        await clusters.set({"metadata.name": name}, {"restore": restore.document()})
    await restored.take_backup(old.store)
    await restored.restore()

    shown = await restored.command("resume", code=1)

    assert re.findall(r"cluster (\w+) +Its restore goes on", shown) == ["running"]


@pytest.fixture
async def expired(old, restored, gcp):
    """A managed and a hosted cluster, restored with expiries that have passed."""
    await managed_clusters.add_gcp_secret(old, gcp)
    brief = {"ttlSeconds": 1, "paused": True}
    await old.call(managed_clusters.CREATE, c=managed_clusters.managed_input(**brief))
    await old.call(hosted_clusters.CREATE, c=hosted_clusters.hosted_input(**brief))
    await asyncio.sleep(1)
    await restored.take_backup(old.store)
    await restored.restore()
    return restored


async def until_remaining(backend, *names):
    """They have all been reconciled, and none is being deleted."""

    async def probe():
        found = await backend.store.records(BUILT_CLUSTERS, "default").all({})
        assert sorted(each.metadata.name for each in found) == sorted(names)
        return all(each.status.checks and not each.marked_for_deletion for each in found)

    await eventually(probe)


async def test_a_restored_expiry_deletes_nothing_until_it_is_set_again(expired):
    shown = await expired.command("resume", "--yes")

    async with expired.started() as (backend, api), reconciling(backend):
        await until_remaining(backend, "ci", "shop")
        for name in ("ci", "shop"):
            assert re.search(rf"cluster {name} +Its expiry of .* is held", shown)
            assert await api.one(EXPIRY, name=name) == {"expiryHeld": True}
        summary = await api.one("{ infra_fleetSummary { expiring { total } } }")
        assert summary == {"expiring": {"total": 0}}

        await api.call(managed_clusters.UPDATE, c=managed_clusters.change(displayName="Renamed"))
        assert await api.one(EXPIRY, name="shop") == {"expiryHeld": True}
        await api.call(managed_clusters.UPDATE, c=managed_clusters.change(ttlSeconds=1))
        await until_remaining(backend, "ci")


async def test_expiries_that_an_operator_vouches_for_delete_their_clusters(expired):
    assert "deletes it" in await expired.command("resume", "--yes", "--trust-expiries")

    async with expired.started() as (backend, _), reconciling(backend):
        await until_remaining(backend)
