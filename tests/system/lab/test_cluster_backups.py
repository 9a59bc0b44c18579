"""Snapshots of a kubeadm cluster on a real machine, through real port-forwards."""

import asyncio
import sys

import pytest

from tests.support.api.cluster_backups import LIST, backed_up
from tests.support.lab.cloud_lab_cluster import NAME, LabCluster

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1500)]

# It runs inside the lab, as the server does.
_AS_FOR_K3S = """
import asyncio, ipaddress, sys
from adapters.kubernetes import KubeClient
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import KeyPair
from entities.cluster_backups.chunks import SnapshotChecksum
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from services.cluster_backups.etcd_access import etcd_on_node

async def main(node, lab, kubeconfig, certificate, key):
    authority, checksum = KeyPair(certificate=certificate, key=key), SnapshotChecksum()
    policy = EgressPolicy(allow_only=(ipaddress.ip_network(lab),))
    async with (
        KubeClient(parse_kubeconfig(kubeconfig, None), policy) as kube,
        etcd_on_node(kube, Distribution.K3S, authority, node) as etcd,
    ):
        async for part in etcd.snapshot():
            checksum.add(part)
        checksum.require_right()
        status, (member,) = await etcd.status(), await etcd.members()
        assert status.leader_id == status.member_id == member.id
        print(member.name)

asyncio.run(main(*sys.argv[1:], *sys.stdin.read().split("\\0")))
"""


async def test_a_managed_cluster_is_backed_up_on_request_and_before_its_deletion(
    cloud_lab, tmp_path
):
    async with cloud_lab.server(tmp_path) as server:
        cluster = LabCluster(cloud_lab, server, await server.api.new_account())
        await cluster.add_secrets()
        await cluster.create("aws")
        await cluster.kubectl("wait", "pods", "-A", "-l=component=etcd", "--for=condition=Ready")

        backup = await backed_up(cluster.api, NAME)

        assert (backup["state"], backup["message"]) == ("PROVEN", None)
        assert backup["objectCount"] > 200
        await a_relay_pod_reaches_an_etcd_on_its_node(cluster)
        await cluster.delete()
        kept = await cluster.api.nodes(LIST, name=NAME)
        assert [each["reason"] for each in kept] == ["REQUEST", "DELETION"]
        assert all(each["storedBytes"] and each["expiresAt"] for each in kept)
        assert "Traceback" not in server.output, server.output


async def a_relay_pod_reaches_an_etcd_on_its_node(cluster):
    """k3s cannot run here, but kubeadm's etcd listens on the node's loopback address too."""
    ((node, record),) = (await cluster.machines()).items()
    machine = cluster.lab.machine(record["instanceId"])
    files = (machine.run("cat", f"/etc/kubernetes/pki/etcd/ca.{it}") for it in ("crt", "key"))
    given = "\0".join([cluster.kubeconfig, *await asyncio.gather(*files)])

    network = cluster.lab.lab.network
    answer = await network.run(sys.executable, "-c", _AS_FOR_K3S, node, network.cidr, stdin=given)

    assert answer.strip() == node
    assert await cluster.items("pods", "-A", "--selector=fleetgraph.io/etcd-relay") == []
