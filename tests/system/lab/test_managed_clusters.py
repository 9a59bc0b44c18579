"""Managed clusters on real machines, through the installed command and with its real intervals."""

import pytest

from tests.support.api import node_pools, templates
from tests.support.api.operations import is_synced
from tests.support.lab.cloud_lab_cluster import NAME, LabCluster
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1500)]

_NODE = """query ($cluster: String!, $name: String!) {
  infra_getNode(clusterName: $cluster, name: $name) { role poolName provider region instanceId }
}"""


@pytest.fixture
async def cluster(cloud_lab, tmp_path):
    async with cloud_lab.server(tmp_path) as server:
        cluster = LabCluster(cloud_lab, server, await server.api.new_account())
        await cluster.add_secrets()
        yield cluster
        assert "Traceback" not in server.output, server.output


@pytest.mark.parametrize("provider", ["aws", "gcp"])
async def test_a_cluster_goes_from_one_mutation_to_an_empty_account(cluster, provider):
    await cluster.create(provider)
    (founder,) = await cluster.machines()
    assert await cluster.nodes() == {founder: True}

    await cluster.add_pool("web", provider, least=0)
    await cluster.until("the pool has settled", lambda: cluster.pool_is_ready("web"))
    assert await cluster.machines("web") == {}
    await cluster.deploy("web")
    first, machine = await cluster.host_of("web")
    assert await cluster.join_credentials() == []

    cluster.clouds[provider].vanish(machine["instanceId"])
    # Kubernetes takes a minute to give up the lost pod, which leaves time for other things.
    await it_takes_a_helm_release(cluster)
    far = [await a_gcp_worker_joins_and_runs_a_pod(cluster)] if provider == "aws" else []
    second, _ = await cluster.host_of("web", other_than=first)
    assert await cluster.nodes() == dict.fromkeys([founder, second, *far], True)
    assert await cluster.join_credentials() == []

    async def has_shrunk():
        return not await cluster.machines("web")

    await cluster.kubectl("delete", "deployment/web")
    impatient = node_pools.pool_input("web", cloudProvider=provider, scaleDownAfterSeconds=5)
    await cluster.api.call(node_pools.UPDATE, cluster=NAME, pool=impatient)
    await cluster.until("the pool is empty", has_shrunk)
    running = [each.name for cloud in cluster.clouds.values() for each in cloud.instances()]
    assert set(running) == set(await cluster.nodes()) == {founder, *far}

    await cluster.delete()
    assert cluster.lab.aws.leftovers() == cluster.lab.gcp.leftovers() == []


async def a_gcp_worker_joins_and_runs_a_pod(cluster):
    await cluster.add_pool("far", "gcp", least=1, secretName="gcp", region="europe-west1")
    await cluster.deploy("far")
    name, machine = await cluster.host_of("far")
    assert [each.id for each in cluster.lab.gcp.instances()] == [machine["instanceId"]]
    assert await cluster.kubectl("exec", "deployment/far", "--", "echo", "hello") == "hello\n"
    assert await cluster.api.one(_NODE, cluster=NAME, name=name) == {
        "role": "worker",
        "poolName": "far",
        "provider": "gcp",
        "region": "europe-west1",
        "instanceId": machine["instanceId"],
    }
    return name


async def it_takes_a_helm_release(cluster):
    async def is_deployed():
        release = await cluster.api.one(templates.GET, name="cache")
        assert is_synced(release), release["status"]
        return True

    service = templates.service("redis", "cache", "default") | {"wait": False}
    await cluster.api.call(templates.INSTALL, cluster=NAME, service=service)
    await cluster.until("the release is deployed", is_deployed)
    (stored,) = await cluster.items("secrets", "--selector=owner=helm,name=cache")
    assert stored["metadata"]["labels"]["status"] == "deployed"


async def test_an_ha_cluster_outlives_its_founder_and_replaces_it(cluster):
    await cluster.create("aws", "HA")
    members = await cluster.machines()
    assert await cluster.nodes() == dict.fromkeys(members, True)
    assert len(members) == 3
    founder = min(members, key=lambda name: members[name]["joinedAt"])

    cluster.lab.aws.vanish(members[founder]["instanceId"])
    await eventually(lambda: not cluster.lab.machine(members[founder]["instanceId"]).is_running)
    # etcd may first have to elect a leader.
    write = ("annotate", "--overwrite", "namespace/default", "--request-timeout=20s")
    await cluster.until("a write succeeds", lambda: cluster.kubectl(*write, "seen=first"))
    outages = []

    async def is_replaced():
        try:
            nodes = await cluster.nodes()
        except AssertionError as error:
            outages.append(str(error))
            raise
        machines = await cluster.machines()
        assert founder not in machines
        assert [each["phase"] for each in machines.values()] == ["Running"] * 3
        assert nodes == dict.fromkeys(machines, True)
        return await cluster.is_ready() and machines

    replaced = await cluster.until("the founder is replaced", is_replaced, timeout=600)
    assert outages == []
    assert len(replaced.keys() & members.keys()) == 2

    pki = "/etc/kubernetes/pki/etcd"
    listing = await cluster.kubectl(
        *("exec", "--namespace=kube-system", f"etcd-{min(replaced.keys() & members.keys())}", "--"),
        *("etcdctl", "member", "list", f"--cacert={pki}/ca.crt"),
        *(f"--cert={pki}/peer.crt", f"--key={pki}/peer.key"),
    )
    assert sorted(line.split(", ")[2] for line in listing.splitlines()) == sorted(replaced)
    (targets,) = cluster.lab.aws.endpoints().values()
    assert set(targets) == {each["instanceId"] for each in replaced.values()}
    assert await cluster.join_credentials() == []

    await cluster.delete()
    assert cluster.lab.aws.leftovers() == []
