"""Pools as records. Their cluster is paused, so nothing is launched."""

import secrets

import pytest

from entities.node_pools.pool import NODE_POOLS
from tests.support.api.node_pools import (
    ADD_NODE,
    CREATE,
    DELETE,
    GET,
    UPDATE,
    by_range,
    on_demand,
    on_gcp,
    pool_input,
    spot,
)
from tests.support.api.operations import create_cluster
from tests.support.simulated_nodes.cloud import SimulatedFleet

ABROAD = {"secretName": "gcp", "region": "europe-west1"}
TAINT = {"key": "team", "value": "ml", "effect": "NoSchedule"}


@pytest.fixture(scope="module")
async def cloud(mongo_url, tmp_path_factory):
    async with SimulatedFleet(mongo_url, tmp_path_factory.mktemp("pools")) as it:
        yield it


@pytest.fixture
async def cluster(cloud):
    name = f"c-{secrets.token_hex(3)}"
    credentials = {"authMechanism": "secret_keys", "secretRef": {"name": "aws"}}
    aws = {"credentials": credentials, "region": "eu-west-1"}
    spec = {"cloudProvider": "aws", "availabilityMode": "dev", "aws": aws}
    await cloud.api.call(
        "mutation ($c: ClusterIn!) { infra_createCluster(cluster: $c) { id } }",
        c={"displayName": name, "metadata": {"name": name}, "spec": spec, "paused": True},
    )
    return name


async def create(cloud, cluster, name="web", **spec):
    return await cloud.api.one(CREATE, cluster=cluster, pool=pool_input(name, **spec))


async def stored(cloud, cluster):
    return await cloud.backend.store.records(NODE_POOLS, cloud.api.account).get(
        {"clusterName": cluster}
    )


async def test_a_pool_takes_its_defaults_from_its_cluster(cloud, cluster):
    spec = (await create(cloud, cluster, aws=on_demand()))["spec"]
    aws = spec["aws"]
    assert (spec["secretName"], spec["region"]) == ("aws", "eu-west-1")
    assert spec["scaleDownAfterSeconds"] == 600
    assert aws["availabilityZone"] in (await cloud.cluster(cluster)).spec.zones
    assert (aws["rootVolumeSize"], aws["rootVolumeType"], aws["vpcId"]) == (50, "gp3", "")
    assert aws["ec2Pool"] == {"instanceType": "t3.medium", "nodes": None}
    assert not (await stored(cloud, cluster)).template.gpu


@pytest.mark.parametrize(
    ("spec", "gpu", "is_spot"),
    [
        ({"aws": on_demand("g4dn.xlarge")}, True, False),
        ({"aws": on_demand("g4dn.xlarge", gpu=False)}, False, False),
        ({"aws": spot(gpuNode={"instanceTypes": ["g5.xlarge", "g4dn.xlarge"]})}, True, True),
        ({"gcp": on_gcp("g2-standard-4", pool_type="SPOT"), **ABROAD}, True, True),
    ],
)
async def test_gpus_are_set_up_and_get_a_larger_disk(cloud, cluster, spec, gpu, is_spot):
    await create(cloud, cluster, **spec)
    machine = (await stored(cloud, cluster)).template
    assert (machine.gpu, machine.spot, machine.disk_gib) == (gpu, is_spot, 80 if gpu else 50)


async def test_a_spot_range_becomes_the_matching_types_smallest_and_newest_first(cloud, cluster):
    pool = await create(cloud, cluster, aws=by_range(("2.0", "4"), ("4", "4")))
    assert pool["spec"]["aws"]["spotPool"]["cpuNode"]["vcpu"] == {"min": "2", "max": "4"}
    sizes = (await stored(cloud, cluster)).sizes
    assert [each.name for each in sizes[:2]] == ["m6i.large", "m5.large"]
    shapes = {(each.vcpus, each.memory_mib, each.architecture, each.gpus) for each in sizes}
    assert shapes == {(2, 8192, "amd64", 0), (4, 16384, "amd64", 0)}


async def test_a_pool_in_another_cloud_holds_its_secret(cloud, cluster):
    await cloud.add_secret("held", "gcp")
    pool = await create(cloud, cluster, gcp=on_gcp(), **ABROAD | {"secretName": "held"})
    gcp = pool["spec"]["gcp"]
    assert (gcp["credentials"]["name"], gcp["availabilityZone"]) == ("held", "europe-west1-b")
    assert (gcp["bootVolumeSize"], gcp["bootVolumeType"]) == (50, "pd-ssd")
    refusal = await cloud.api.refusal('mutation { infra_deleteProviderSecret(secretName: "held") }')
    assert refusal["code"] == "IN_USE"
    assert "node pool 'web'" in refusal["message"]


@pytest.mark.parametrize(
    ("spec", "paths", "words"),
    [
        ({}, ["aws"], "is required"),
        ({"aws": on_demand("t3.medum")}, ["aws.ec2Pool.instanceType"], "did you mean t3.medium"),
        ({"aws": on_demand(), "region": "eu-wst-1"}, ["region"], "did you mean eu-west-1"),
        (
            {"aws": on_demand("huge", "eu-west-1z")},
            ["aws.ec2Pool.instanceType", "aws.availabilityZone"],
            "eu-west-1a",
        ),
        (
            {"gcp": on_gcp("a2-highgpu-1g", "europe-west1-c"), **ABROAD},
            ["gcp.availabilityZone"],
            "choose one of europe-west1-b",
        ),
        ({"gcp": on_gcp()}, ["secretName", "region"], "in a cluster on aws"),
        ({"aws": on_demand(), "secretName": "gcp"}, ["secretName"], "a secret for gcp"),
        ({"aws": on_demand() | {"poolType": "spot"}}, ["aws.ec2Pool", "aws.spotPool"], "cpuNode"),
        ({"aws": by_range(("5", "7"))}, ["aws.spotPool.cpuNode"], "widen"),
        ({"aws": by_range(("4", "2"))}, ["aws.spotPool.cpuNode.vcpu.max"], "at least min"),
        ({"aws": by_range(("nan", "2"))}, ["aws.spotPool.cpuNode.vcpu.min"], "a number"),
        (
            {"aws": spot(gpuNode={"instanceTypes": ["g5.xlarge", "m5.large"]})},
            ["aws.spotPool.gpuNode.instanceTypes.1"],
            "no NVIDIA GPU",
        ),
        ({"least": 3}, ["maxCount"], "at least minCount"),
        ({"least": -1}, ["minCount"], "at least 0"),
        ({"nodeLabels": {"fleetgraph.io/pool": "a"}}, ["nodeLabels.fleetgraph.io/pool"], "system"),
        ({"nodeTaints": [TAINT | {"value": "a b"}]}, ["nodeTaints.0.value"], "letters"),
        ({"nodeTaints": [TAINT, TAINT]}, ["nodeTaints"], "only one"),
    ],
)
async def test_a_bad_pool_is_refused_with_the_cause(cloud, cluster, spec, paths, words):
    refusal = await cloud.api.refusal(CREATE, cluster=cluster, pool=pool_input("web", **spec))
    assert refusal["paths"] == [f"pool.spec.{path}" for path in paths]
    assert words in refusal["message"]
    assert await stored(cloud, cluster) is None


async def test_a_pool_needs_a_managed_cluster_a_known_cloud_and_a_free_name(cloud, cluster):
    async def code(where, pool):
        return (await cloud.api.refusal(CREATE, cluster=where, pool=pool))["code"]

    await create_cluster(cloud.api, "attached")
    await create(cloud, cluster, aws=on_demand())
    pool = pool_input("web", aws=on_demand())
    assert await code("attached", pool) == "UNSUPPORTED"
    assert await code("missing", pool) == "NOT_FOUND"
    assert await code(cluster, pool) == "ALREADY_EXISTS"
    assert await code(cluster, pool | {"metadata": None}) == "BAD_INPUT"
    assert await code(cluster, pool_input("b", cloudProvider="azure")) == "UNSUPPORTED"


async def test_an_update_keeps_what_it_leaves_out(cloud, cluster):
    kept = {"nodeLabels": {"a": "b"}, "nodeTaints": [TAINT], "scaleDownAfterSeconds": 5}
    before = await create(cloud, cluster, aws=on_demand(), **kept)
    resent = await cloud.api.one(UPDATE, cluster=cluster, pool=pool_input("web", aws=on_demand()))
    assert (resent["recordVersion"], resent["spec"]) == (1, before["spec"])

    change = pool_input("web", most=7, nodeTaints=[])
    after = await cloud.api.one(UPDATE, cluster=cluster, pool=change, version=1)
    assert after["spec"] == before["spec"] | {"maxCount": 7, "nodeTaints": []}
    late = await cloud.api.refusal(UPDATE, cluster=cluster, pool=change, version=1)
    assert late["code"] == "CONFLICT"


async def test_fields_that_cannot_change_are_named(cloud, cluster):
    await create(cloud, cluster, aws=on_demand(zone="eu-west-1a"))
    change = pool_input("web", region="us-east-1", aws=on_demand("m5.large", "eu-west-1b"))
    refusal = await cloud.api.refusal(UPDATE, cluster=cluster, pool=change)
    fixed = ("region", "aws.availabilityZone")
    assert refusal["paths"] == [f"pool.spec.{path}" for path in fixed]


async def test_pools_are_listed_and_linked_to_their_cluster(cloud, cluster):
    for name in ("web", "batch"):
        await create(cloud, cluster, name, aws=on_demand())
    (found,) = await cloud.api.nodes(
        """query ($c: String!) {
          infra_listNodePools(clusterName: $c, search: {text: {matchType: regex, regex: "^b"}}) {
            edges { node { displayName cluster { nodePools { totalCount } } } }
          }
        }""",
        c=cluster,
    )
    assert found == {"displayName": "batch", "cluster": {"nodePools": {"totalCount": 2}}}


async def test_a_paused_cluster_gains_no_node_and_keeps_a_deleted_pool(cloud, cluster):
    api, key = cloud.api, {"cluster": cluster, "name": "web"}
    await create(cloud, cluster, least=1, aws=on_demand())
    assert "paused" in (await api.refusal(ADD_NODE, **key))["message"]
    assert await api.one(DELETE, **key)
    assert await api.one(DELETE, cluster=cluster, name="missing")

    async def waits():
        checks = (await api.one(GET, **key))["status"]["checks"]
        return "paused" in checks.get("removal", {}).get("message", "")

    await cloud.until(waits)
    assert await cloud.machines(cluster) == []
    assert (await api.refusal(UPDATE, cluster=cluster, pool=pool_input("web")))[
        "code"
    ] == "CONFLICT"


async def test_other_ranges_resolve_to_other_sizes_and_a_disk_alone_keeps_them(cloud, cluster):
    async def sizes_after(block):
        await cloud.api.call(UPDATE, cluster=cluster, pool=pool_input("web", aws=block))
        return {each.vcpus for each in (await stored(cloud, cluster)).sizes}

    await create(cloud, cluster, aws=by_range(("2", "2")))
    assert await sizes_after(by_range(("4", "4"))) == {4}
    assert await sizes_after(spot() | {"rootVolumeSize": 200}) == {4}
    assert (await stored(cloud, cluster)).template.disk_gib == 200


async def test_dev_cannot_become_ha_on_aws_and_is_told_why(cloud, cluster):
    spec = {"cloudProvider": "aws", "availabilityMode": "HA"}
    refusal = await cloud.api.refusal(
        "mutation ($c: ClusterIn!) { infra_updateCluster(cluster: $c) { id } }",
        c={"displayName": cluster, "metadata": {"name": cluster}, "spec": spec},
    )
    assert refusal["paths"] == ["cluster.spec.availabilityMode"]
    assert "another address" in refusal["message"]
