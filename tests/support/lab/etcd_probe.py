"""Calls to a lab cluster's etcd. It runs as a program inside the lab, as the server does."""

import asyncio
import ipaddress
import sys

from adapters.kubernetes import KubeClient
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import KeyPair
from entities.cluster_backups.chunks import SnapshotChecksum
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from services.cluster_backups.etcd_access import etcd_on_node


async def snapshot_through_a_relay_pod(cluster):
    """Checks a snapshot, and returns its member's name."""
    ((node, record),) = (await cluster.machines()).items()
    machine, network = cluster.lab.machine(record["instanceId"]), cluster.lab.lab.network
    pems = [await machine.run("cat", f"/etc/kubernetes/pki/etcd/ca.{it}") for it in ("crt", "key")]
    given = "\0".join([cluster.kubeconfig, *pems])
    answer = await network.run(sys.executable, "-P", __file__, node, network.cidr, stdin=given)
    return answer.strip()


async def _main(node, lab, kubeconfig, certificate, key):
    policy = EgressPolicy(allow_only=(ipaddress.ip_network(lab),))
    authority = KeyPair(certificate=certificate, key=key)
    async with (
        KubeClient(parse_kubeconfig(kubeconfig, None), policy) as kube,
        etcd_on_node(kube, Distribution.K3S, authority, node) as etcd,
    ):
        await _check_snapshot(etcd)
        status, (member,) = await etcd.status(), await etcd.members()
        assert status.leader_id == status.member_id == member.id
        sys.stdout.write(member.name)


async def _check_snapshot(etcd):
    checksum = SnapshotChecksum()
    async for part in etcd.snapshot():
        checksum.add(part)
    checksum.require_right()


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:], *sys.stdin.read().split("\0")))
