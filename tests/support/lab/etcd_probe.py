"""Calls to a lab cluster's etcd. It runs as a program inside the lab, as the server does."""

import asyncio
import ipaddress
import os
import sys

from adapters.etcd.wire import MESSAGES
from adapters.kubernetes import KubeClient
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import KeyPair
from entities.cluster_backups.chunks import SnapshotChecksum
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from services.cluster_backups.etcd_access import etcd_on_node


async def probe_etcd(cluster, distribution, mebibytes=0):
    """Adds that many incompressible mebibytes, or else checks a snapshot. Returns the member."""
    ((node, record),) = (await cluster.machines()).items()
    machine, network = cluster.lab.machine(record["instanceId"]), cluster.lab.lab.network
    pems = [await machine.run("cat", f"/etc/kubernetes/pki/etcd/ca.{it}") for it in ("crt", "key")]
    arguments = (distribution, node, network.cidr, mebibytes)
    given = "\0".join([cluster.kubeconfig, *pems])
    answer = await network.run(sys.executable, "-P", __file__, *arguments, stdin=given, timeout=900)
    return answer.strip()


async def _main(distribution, node, lab, mebibytes, kubeconfig, certificate, key):
    policy = EgressPolicy(allow_only=(ipaddress.ip_network(lab),))
    authority = KeyPair(certificate=certificate, key=key)
    async with (
        KubeClient(parse_kubeconfig(kubeconfig, None), policy) as kube,
        etcd_on_node(kube, Distribution(distribution), authority, node) as etcd,
    ):
        await (_fill(etcd, int(mebibytes)) if int(mebibytes) else _check_snapshot(etcd))
        status, (member,) = await etcd.status(), await etcd.members()
        assert status.leader_id == status.member_id == member.id
        sys.stdout.write(member.name)


async def _fill(etcd, mebibytes):
    for number in range(mebibytes):
        # A put's key and value have the numbers of these fields.
        put = MESSAGES["RangeRequest"](key=b"/filling/%d" % number, range_end=os.urandom(2**20))
        await etcd._call("KV/Put", put, "Nothing")


async def _check_snapshot(etcd):
    checksum = SnapshotChecksum()
    async for part in etcd.snapshot():
        checksum.add(part)
    checksum.require_right()


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:], *sys.stdin.read().split("\0")))
