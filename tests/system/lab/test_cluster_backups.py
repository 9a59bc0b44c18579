"""Snapshots of a kubeadm cluster on a real machine, through real port-forwards."""

import pytest

from tests.support.api.cluster_backups import LIST, backed_up
from tests.support.lab.cloud_lab_cluster import NAME, LabCluster
from tests.support.lab.etcd_probe import snapshot_through_a_relay_pod

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1500)]


@pytest.fixture
async def cluster(cloud_lab, tmp_path):
    async with cloud_lab.server(tmp_path) as server:
        cluster = LabCluster(cloud_lab, server, await server.api.new_account())
        await cluster.add_secrets()
        await cluster.create("aws")
        ready = ("wait", "pods", "-A", "--selector=component=etcd", "--for=condition=Ready")
        await cluster.until("etcd's pod is ready", lambda: cluster.kubectl(*ready))
        yield cluster
        assert "Traceback" not in server.output, server.output


async def test_a_cluster_is_backed_up_on_request_and_before_its_deletion(cluster):
    backup = await backed_up(cluster.api, NAME)

    assert (backup["state"], backup["message"]) == ("PROVEN", None)
    assert backup["objectCount"] > 200
    # k3s cannot run here, but kubeadm's etcd listens on its node's loopback address too.
    assert [await snapshot_through_a_relay_pod(cluster)] == list(await cluster.machines())
    assert await cluster.items("pods", "-A", "--selector=fleetgraph.io/etcd-relay") == []

    await cluster.delete()

    kept = await cluster.api.nodes(LIST, name=NAME)
    assert [each["reason"] for each in kept] == ["REQUEST", "DELETION"]
    assert all(each["storedBytes"] and each["expiresAt"] for each in kept)
