"""Restoring kubeadm clusters on real machines, through the installed command."""

import pytest

from tests.support.api import kubeconfigs
from tests.support.api.restores import GET, RESTORE, backed_up
from tests.support.lab.cloud_lab_cluster import NAME, LabCluster

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(2400)]

_PODS = """query ($cluster: String!) {
  infra_listPods(clusterName: $cluster, pagination: {}) { edges { node { metadata { name } } } }
}"""


@pytest.fixture
async def cluster(cloud_lab, tmp_path):
    async with cloud_lab.server(tmp_path) as server:
        cluster = LabCluster(cloud_lab, server, await server.api.new_account())
        await cluster.add_secrets()
        yield cluster
        assert "Traceback" not in server.output, server.output


async def restored(cluster):
    async def is_done():
        found = await cluster.api.one(GET, name=NAME)
        if found["restore"]["state"] in ("REFUSED", "FAILED"):
            raise RuntimeError(found["restore"]["message"])
        return found["restore"]["state"] == "DONE" and found["status"]["isReady"] and found

    await cluster.api.call(RESTORE, name=NAME)
    return await cluster.until("the cluster is restored", is_done, timeout=900)


async def run_pod(cluster, name):
    await cluster.kubectl("run", name, f"--image={cluster.lab.image}", "--", "sleep", "inf")
    await cluster.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=240s")


async def saved_answer(cluster):
    return await cluster.kubectl("get", "configmap/saved", "--output=jsonpath={.data.answer}")


async def test_a_dev_cluster_whose_machine_is_destroyed_comes_back_and_can_be_revived(cluster):
    await cluster.create("gcp")
    await cluster.add_pool("web", "gcp", least=1)
    await cluster.deploy("web")
    worker, record = await cluster.host_of("web")
    await cluster.kubectl("create", "configmap", "saved", "--from-literal=answer=42")
    await backed_up(cluster.api, NAME)
    await run_pod(cluster, "later")
    before = await cluster.api.one(GET, name=NAME)
    ((old, machine),) = (await cluster.machines()).items()

    cluster.lab.gcp.vanish(machine["instanceId"])
    after = await restored(cluster)

    assert (after["endpoint"], after["clusterUID"]) == (before["endpoint"], before["clusterUID"])
    assert await saved_answer(cluster) == "42"
    (new,) = await cluster.machines()
    assert new != old
    assert await cluster.nodes() == {new: True, worker: True}
    assert {each.name for each in cluster.lab.gcp.instances()} == {new, worker}
    await the_worker_and_the_mirror_miss_nothing(cluster, record)
    assert await cluster.join_credentials() == []

    await cluster.delete()
    assert cluster.lab.gcp.leftovers() == []
    revived = await restored(cluster)

    assert revived["clusterUID"] == before["clusterUID"]
    cluster.kubeconfig = await kubeconfigs.direct(cluster.api, NAME)
    assert await saved_answer(cluster) == "42"
    second, _ = await cluster.host_of("web", other_than=worker)
    assert (await cluster.nodes()).keys() == {second, *await cluster.machines()}
    await cluster.delete()
    assert cluster.lab.gcp.leftovers() == []


async def the_worker_and_the_mirror_miss_nothing(cluster, worker):
    """Its kubelet has run throughout, with watches from before the restore."""

    async def has_caught_up():
        pods = await cluster.api.nodes(_PODS, cluster=NAME)
        names = {each["metadata"]["name"] for each in pods}
        assert names & {"later", "afterwards"} == {"afterwards"}
        ours = 'labels."io.kubernetes.pod.name"==later'
        listing = ("ctr", "--namespace=k8s.io", "containers", "list", "--quiet", ours)
        return not await cluster.lab.machine(worker["instanceId"]).run(*listing)

    await run_pod(cluster, "afterwards")
    assert await cluster.kubectl("exec", "afterwards", "--", "echo", "hello") == "hello\n"
    await cluster.until("the pod that the backup lacks has ended", has_caught_up)


async def test_a_running_ha_cluster_is_backed_up_first_and_gets_three_new_members(cluster):
    await cluster.create("gcp", "HA")
    old = await cluster.machines()
    await cluster.kubectl("create", "configmap", "saved", "--from-literal=answer=42")
    await backed_up(cluster.api, NAME)
    await cluster.kubectl("delete", "configmap/saved")

    after = await restored(cluster)

    assert after["restore"]["undoBackupId"]
    assert await saved_answer(cluster) == "42"
    new = await cluster.machines()
    assert (len(new), new.keys() & old.keys()) == (3, set())
    assert await cluster.nodes() == dict.fromkeys(new, True)
    await cluster.delete()
    assert cluster.lab.gcp.leftovers() == []
