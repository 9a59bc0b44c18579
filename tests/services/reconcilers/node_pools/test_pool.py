"""Pools on one cluster with a real scheduler. Each test's pods only tolerate its own pools."""

from types import SimpleNamespace

import pytest

from tests.support.api.node_pools import (
    ADD_NODE,
    DELETE,
    GET,
    REMOVE_NODE,
    by_range,
    on_demand,
    on_gcp,
)
from tests.support.simulated_nodes.live_pools import CLUSTER, live_pools, message, names
from tests.support.timing import override_timing

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def pools(mongo_url, tmp_path_factory):
    async with live_pools(mongo_url, tmp_path_factory.mktemp("pools")) as running:
        yield running


async def test_a_fixed_pool_keeps_its_size_and_labels_without_reading_pods(pools, monkeypatch):
    looks = []
    monkeypatch.setattr("services.reconcilers.node_pools.survey._pods", lambda *a: looks.append(a))
    await pools.create("fixed", 1, 1, nodeLabels={"old": "a"})
    pool = await pools.settled("fixed", 1)
    assert pool["spec"]["aws"]["vpcSubnetId"].startswith("subnet-")

    taint = {"key": "team", "value": "ml", "effect": "NoSchedule"}
    await pools.update("fixed", 1, 1, nodeLabels={"new": "b"}, nodeTaints=[taint])
    await pools.settled("fixed", 1)
    node = await pools.plane.get_json("node", *names(pool))
    assert node["metadata"]["labels"].keys() & {"old", "new"} == {"new"}
    assert taint in node["spec"]["taints"]

    pools.cloud.aws.vanish(pool["machines"][0]["instanceId"])
    await pools.when("fixed", lambda now: set(names(now)).isdisjoint(names(pool)))
    await pools.settled("fixed", 1)
    await pools.delete("fixed")
    assert len(pools.cloud.aws.instances()) == 1
    assert looks == []


async def test_one_of_two_pools_grows_from_zero_for_a_pod_and_shrinks_after_it(pools):
    shared = {"nodeLabels": {"for": "jobs"}, "scaleDownAfterSeconds": 1}
    await pools.create("small", 0, 3, **shared)
    await pools.create("large", 0, 3, aws=on_demand("m5.2xlarge"), **shared)
    launches = pools.cloud.aws.faults.calls.count("RunInstances")

    node = await pools.run_pod("job", {"for": "jobs"})
    assert names(await pools.settled("small", 1)) == [node]
    await pools.plane.kubectl("delete", "pod", "job")
    await pools.settled("small", 0)
    assert pools.cloud.aws.faults.calls.count("RunInstances") == launches + 1
    await pools.delete("small", "large")


async def test_single_workers_come_and_go_within_the_bounds(pools):
    api, key = pools.api, {"cluster": CLUSTER, "name": "manual"}
    await pools.create("manual", 1, 2, scaleDownAfterSeconds=0)
    (first,) = names(await pools.settled("manual", 1))
    assert "minCount" in (await api.refusal(REMOVE_NODE, cluster=CLUSTER, name=first))["message"]

    second = (await api.one(ADD_NODE, **key))["metadata"]["name"]
    assert "maxCount" in (await api.refusal(ADD_NODE, **key))["message"]
    await pools.settled("manual", 2)
    assert await api.one(REMOVE_NODE, cluster=CLUSTER, name=first)
    assert names(await pools.settled("manual", 1)) == [second]
    assert await api.one(REMOVE_NODE, cluster=CLUSTER, name="missing")

    (founder,) = [each for each in await pools.cloud.machines(CLUSTER) if each.is_control_plane]
    refusal = await api.refusal(REMOVE_NODE, cluster=CLUSTER, name=founder.metadata.name)
    assert refusal["paths"] == ["nodeName"]
    await pools.delete("manual")


async def test_a_pool_in_another_cloud_is_deleted_once_its_budget_allows(pools):
    await pools.create("far", 0, 1, gcp=on_gcp(), secretName="gcp", region="europe-west1")
    await pools.run_pod("precious", {"fleetgraph.io/pool": "far"})
    assert (await pools.settled("far", 1))["spec"]["gcp"]["vpc"]["name"]
    budget = ("poddisruptionbudget", "keep-one")
    await pools.plane.kubectl("create", *budget, "--selector=app=precious", "--min-available=1")

    await pools.api.call(DELETE, cluster=CLUSTER, name="far")
    await pools.saying("far", "removal", "keep-one")
    await pools.plane.kubectl("delete", *budget)
    await pools.delete("far")
    await pools.cloud.until(lambda: not pools.cloud.gcp.leftovers())


async def test_a_spot_pool_tries_each_type_and_then_waits(pools, monkeypatch):
    faults, zone = pools.cloud.aws.faults, "eu-west-1a"
    monkeypatch.setattr(faults, "zones_without_capacity", {zone})
    await pools.create(
        "spot", 1, 1, aws=by_range(("2", "2"), ("2", "2")) | {"availabilityZone": zone}
    )

    def waits_for_the_last_type(pool):
        types = [each["spec"]["instanceType"] for each in pool["machines"]]
        return (
            types == ["t3.medium"] and pool["status"]["checks"]["machines"]["reason"] == "CAPACITY"
        )

    await pools.when("spot", waits_for_the_last_type)
    faults.zones_without_capacity.clear()
    (machine,) = (await pools.settled("spot", 1))["machines"]
    assert machine["spec"]["instanceType"] == "t3.medium"
    await pools.delete("spot")


async def test_a_pool_whose_machines_do_not_join_stops_until_it_is_updated(pools, monkeypatch):
    cloud = pools.cloud

    with monkeypatch.context() as patch, override_timing(machine_join=0):
        patch.setattr(cloud, "joins", lambda _: False)
        every_console = SimpleNamespace(get=lambda *_: "no route to the mirror")
        patch.setattr(cloud.aws, "consoles", every_console)
        await pools.create("broken", 1, 1)
        await pools.saying("broken", "machines", "no more are launched")
        pool = await pools.when("broken", lambda pool: not pool["machines"])
    assert "did not join" in message(pool, "machines")
    assert pool["lastFailure"]["consoleTail"] == "no route to the mirror"
    viewer = await pools.api.with_role("viewer")
    assert "no route" not in (await viewer.post(GET, cluster=CLUSTER, name="broken")).text

    await pools.update("broken", 1, 1)
    assert (await pools.settled("broken", 1))["lastFailure"] is None
    await pools.delete("broken")


async def test_an_idle_node_stays_while_the_cluster_does_not_answer(pools):
    await pools.create("blind", 1, 1, scaleDownAfterSeconds=0)
    await pools.settled("blind", 1)
    await pools.plane.stop_apiserver()
    try:
        await pools.update("blind", 0, 1)
        pool = await pools.saying("blind", "autoscaling", "cannot be reached")
        assert [each["markedForDeletion"] for each in pool["machines"]] == [False]
    finally:
        await pools.plane.start_apiserver()
    await pools.settled("blind", 0)


async def test_a_cluster_takes_its_pools_with_it_even_when_paused(pools):
    await pools.create("last", 1, 1)
    await pools.settled("last", 1)
    spec = {"cloudProvider": "aws", "availabilityMode": "dev"}
    await pools.api.call(
        """mutation ($c: ClusterIn!, $name: String!) {
          infra_updateCluster(cluster: $c) { id }
          infra_deleteCluster(name: $name, cascade: true)
        }""",
        c={"displayName": CLUSTER, "metadata": {"name": CLUSTER}, "spec": spec, "paused": True},
        name=CLUSTER,
    )
    await pools.cloud.delete_cluster(CLUSTER)
    assert pools.cloud.aws.instances() == []
    assert (await pools.api.refusal(GET, cluster=CLUSTER, name="last"))["code"] == "NOT_FOUND"
