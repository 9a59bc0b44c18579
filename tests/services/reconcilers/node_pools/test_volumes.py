"""No way of shrinking or deleting a pool destroys a local volume without consent."""

import asyncio
import os
import subprocess

import pytest
from playwright.async_api import expect

from entities.machines.machine import MACHINES
from entities.records.kind import NAME
from tests.support.api.node_pools import DELETE, REMOVE_NODE
from tests.support.components.browser import browser, bundle, chromium, page  # noqa: F401
from tests.support.components.server import COMMAND
from tests.support.components.sockets import listening
from tests.support.local_volumes import claim, volume
from tests.support.simulated_nodes.live_pools import CLUSTER, live_pools, message, names
from tests.support.timing import override_timing
from tests.system.web.dashboard import Dashboard

pytestmark = pytest.mark.slow

USED = "{ infra_getQuotas { nodes { used } } }"
VOLUMES = """query ($cluster: String!, $name: String!) {
  infra_getNodePool(clusterName: $cluster, poolName: $name) { localVolumes { name } }
}"""


@pytest.fixture(scope="module")
async def pools(mongo_url, tmp_path_factory):
    async with live_pools(mongo_url, tmp_path_factory.mktemp("volumes")) as running:
        yield running


@pytest.fixture(scope="module")
async def url(pools, bundle):  # noqa: F811
    async with listening(pools.cloud.backend) as socket_url:
        yield socket_url.replace("ws:", "http:").removesuffix("/graphql")


@pytest.fixture
def cli(pools, url, tmp_path):
    env = {"FLEETGRAPH_URL": url, "FLEETGRAPH_TOKEN": pools.api.token, "HOME": str(tmp_path)}

    async def run(*words, stdin=""):
        done = await asyncio.to_thread(
            subprocess.run,
            [COMMAND, *words],
            env=os.environ | env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=180,
        )
        return done.returncode, " ".join(done.stderr.split())

    return run


async def give_volume(pools, name, node, **spec):
    await pools.plane.apply(volume(name, node, **spec))
    await pools.plane.apply(claim(name))

    async def is_bound():
        return (await pools.plane.get_json("pv", name))["status"]["phase"] == "Bound"

    await pools.cloud.until(is_bound)


async def is_shown(pools, pool, *volumes):
    async def probe():
        found = (await pools.api.one(VOLUMES, cluster=CLUSTER, name=pool))["localVolumes"]
        return [each["name"] for each in found] == list(volumes)

    await pools.cloud.until(probe)


async def outcome(pools, name, check, words, count):
    """The machines, once the pool has said the words and has no more than `count` of them."""

    def has_decided(pool):
        size = len(pool["machines"])
        return size < count or (size == count and words in message(pool, check))

    return names(await pools.when(name, has_decided))


async def is_cordoned(pools, node):
    return (await pools.plane.get_json("node", node))["spec"].get("unschedulable", False)


async def test_an_idle_node_stays_while_its_volume_is_bound_or_retained(pools):
    await pools.create("idle", 2, 2, scaleDownAfterSeconds=0)
    holder, _ = names(await pools.settled("idle", 2))
    await give_volume(pools, "rows", holder, persistentVolumeReclaimPolicy="Retain")

    await pools.update("idle", 0, 2)
    assert await outcome(pools, "idle", "autoscaling", "default/rows", 1) == [holder]

    await pools.plane.kubectl("delete", "pvc", "rows")
    await pools.plane.kubectl("wait", "pv/rows", "--for=jsonpath={.status.phase}=Released")
    assert (await pools.api.refusal(REMOVE_NODE, cluster=CLUSTER, name=holder))["code"] == "IN_USE"
    await pools.plane.kubectl("delete", "pv", "rows")
    assert message(await pools.settled("idle", 0), "autoscaling") == ""
    await pools.delete("idle")


async def test_a_lower_maximum_keeps_the_holder_until_its_removal_has_consent(pools, cli):
    before = (await pools.api.one(USED))["nodes"]["used"]
    await pools.create("low", 2, 2)
    holder, _ = names(await pools.settled("low", 2))
    await give_volume(pools, "orders", holder)

    await pools.update("low", 0, 0)
    assert await outcome(pools, "low", "machines", "default/orders", 1) == [holder]
    assert (await pools.api.one(USED))["nodes"]["used"] == before + 1
    code, said = await cli("wait", "pool", "low", "--cluster", CLUSTER)
    assert (code, "default/orders" in said) == (1, True)

    code, said = await cli("delete", "machine", holder, "--cluster", CLUSTER, "--destroy-volumes")
    assert code == 0, said
    await pools.settled("low", 0)
    assert (await pools.api.one(USED))["nodes"]["used"] == before
    await pools.delete("low")


async def test_removing_a_node_names_its_volumes_but_a_lost_one_is_replaced(pools):
    await pools.create("one", 1, 1)
    pool = await pools.settled("one", 1)
    (holder,) = names(pool)
    await give_volume(pools, "files", holder)
    await pools.update("one", 0, 1)

    refusal = await pools.api.refusal(REMOVE_NODE, cluster=CLUSTER, name=holder)
    assert refusal["code"] == "IN_USE"
    assert f"files (claim default/files) on {holder}" in refusal["message"]
    assert names(await pools.settled("one", 1)) == [holder]

    with pytest.MonkeyPatch.context() as patch, override_timing(node_lost=0):
        patch.setattr(pools.cloud, "unready", {holder})
        await pools.when("one", lambda now: holder not in names(now))
    await pools.delete("one")


async def test_a_deleted_pool_keeps_just_its_holders_until_consent(pools, cli, url, page):  # noqa: F811
    await pools.create("gone", 2, 2)
    holder, _ = names(await pools.settled("gone", 2))
    await give_volume(pools, "ledger", holder)

    await pools.api.call(DELETE, cluster=CLUSTER, name="gone")
    assert await outcome(pools, "gone", "removal", "default/ledger", 1) == [holder]
    assert not await is_cordoned(pools, holder)
    await is_shown(pools, "gone", "ledger")
    code, said = await cli("delete", "pool", "gone", "--cluster", CLUSTER)
    assert (code, "default/ledger" in said, "--destroy-volumes" in said) == (0, True, True)

    ui = await Dashboard(page, url).signed_in(pools.api.token)
    await ui.visit(f"clusters/{CLUSTER}/nodes")
    await ui.press("Delete gone")
    await expect(ui.dialog).to_contain_text(f"ledger (claim default/ledger) on {holder}")
    await ui.inspect("pool-volumes")
    await ui.field("Destroy these volumes").check()
    await ui.confirm("Delete", "gone")
    await pools.delete("gone")


@pytest.mark.parametrize("way", ["shrunk", "removed"])
async def test_a_volume_that_appears_during_the_drain_saves_its_machine(pools, way):
    await pools.create(way, 0, 1)
    node = await pools.run_pod(way, {"fleetgraph.io/pool": way})
    await pools.settled(way, 1)
    budget = ("poddisruptionbudget", way)
    await pools.plane.kubectl("create", *budget, f"--selector=app={way}", "--min-available=1")
    if way == "shrunk":
        await pools.update(way, 0, 0)
    else:
        await pools.api.call(REMOVE_NODE, cluster=CLUSTER, name=node)
    await pools.saying(way, "machines", "disruption budget")

    await give_volume(pools, way, node)
    await pools.plane.kubectl("delete", *budget)
    assert await outcome(pools, way, "machines", f"claim default/{way}", 1) == [node]
    assert not await is_cordoned(pools, node)
    (machine,) = (await pools.when(way, bool))["machines"]
    assert machine["markedForDeletion"] == (way == "removed")

    await pools.plane.kubectl("delete", "pvc", way)
    await pools.settled(way, 0)
    await pools.delete(way)


async def test_removing_a_machine_that_has_no_record_needs_consent_too(pools, cli):
    cloud = pools.cloud
    machine = await cloud.add_worker(CLUSTER)
    name = machine.metadata.name
    await give_volume(pools, "newer", name)
    await cloud.backend.store.records(MACHINES, pools.api.account).delete({NAME: name})

    code, said = await cli("unrecorded", "remove", CLUSTER, name)
    assert (code, "claim default/newer" in said) == (1, True), said
    code, said = await cli("unrecorded", "remove", CLUSTER, name, "--destroy-volumes")
    assert code == 0, said
    await cloud.until(lambda: machine.instance_id not in [e.id for e in cloud.aws.instances()])


async def test_machines_stay_while_their_volumes_cannot_be_read(pools):
    for name in ("less", "none"):
        await pools.create(name, 1, 1)
    for name in ("less", "none"):
        await pools.settled(name, 1)
    await pools.plane.stop_apiserver()
    try:
        await pools.update("less", 0, 0)
        await pools.api.call(DELETE, cluster=CLUSTER, name="none")
        for name, check in (("less", "autoscaling"), ("none", "removal")):
            pool = await pools.saying(name, check, "cannot be reached")
            assert [each["markedForDeletion"] for each in pool["machines"]] == [False]
    finally:
        await pools.plane.start_apiserver()
    await pools.settled("less", 0)
    await pools.delete("less", "none")


async def test_a_cluster_that_is_deleted_with_its_pool_takes_the_volumes(pools, cli):
    await pools.create("last", 1, 1)
    await give_volume(pools, "last", *names(await pools.settled("last", 1)))
    await is_shown(pools, "last", "last")
    manifests = (
        f"{{kind: Cluster, metadata: {{name: {CLUSTER}}}}}\n---\n"
        f"{{kind: NodePool, clusterName: {CLUSTER}, metadata: {{name: last}}}}"
    )
    code, said = await cli("delete", "-f", "-", "--wait", stdin=manifests)
    assert code == 0, said
    assert pools.cloud.aws.instances() == []
