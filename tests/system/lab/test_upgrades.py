"""Upgrades and renewals on real machines, through the installed command."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from tests.support.api.managed_clusters import UPDATE, change
from tests.support.api.upgrades import PAUSE, RESUME, STATE
from tests.support.components.programs import EARLIER_VERSION, KUBERNETES_VERSION
from tests.support.lab.cloud_lab_cluster import NAME, LabCluster
from tests.support.lab.traffic import Traffic
from tests.support.timing import timing_env

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(3000)]

_PKI = "/etc/kubernetes/pki"
_NEW = f"v{KUBERNETES_VERSION}"


@pytest.fixture
async def cluster(cloud_lab, tmp_path):
    env = timing_env(tmp_path, certificate_reading=3)
    async with cloud_lab.server(tmp_path, env) as server:
        cluster = LabCluster(cloud_lab, server, await server.api.new_account())
        await cluster.add_secrets()
        yield cluster
        assert "Traceback" not in server.output, server.output


def report(line):
    """Run with `-s` to see it."""
    print(line, flush=True)  # noqa: T201


async def upgraded(cluster, timeout):
    began, said = time.monotonic(), []

    async def is_done():
        state = await cluster.api.one(STATE, name=NAME)
        upgrade = state["upgrade"]
        assert upgrade, "none has begun"
        if upgrade["message"] not in said[-1:]:
            said.append(upgrade["message"])
            report(f"{time.monotonic() - began:4.0f} s  {upgrade['message']}")
        if upgrade["state"] == "FAILED":
            raise RuntimeError(upgrade["message"])
        assert upgrade["state"] == "DONE", upgrade["message"]
        return state["status"]["isReady"] and state

    return await cluster.until("the upgrade is done", is_done, timeout)


async def etcd_members(cluster, node):
    listing = await cluster.kubectl(
        *("exec", "--namespace=kube-system", f"etcd-{node}", "--"),
        *("etcdctl", "member", "list", f"--cacert={_PKI}/etcd/ca.crt"),
        *(f"--cert={_PKI}/etcd/peer.crt", f"--key={_PKI}/etcd/peer.key"),
    )
    return sorted(line.split(", ")[2] for line in listing.splitlines())


async def upgrade_backups(cluster):
    query = """query ($name: String!) {
      infra_listClusterBackups(clusterName: $name) { edges { node { reason state } } }
    }"""
    found = await cluster.api.nodes(query, name=NAME)
    return [each["state"].upper() for each in found if each["reason"].upper() == "UPGRADE"]


async def test_an_ha_cluster_is_upgraded_under_traffic_and_loses_no_write(cluster):
    await cluster.create("aws", "HA", version=EARLIER_VERSION)
    await cluster.add_pool("web", "aws", least=2)
    await cluster.until("the pool is ready", lambda: cluster.pool_is_ready("web"))
    old = set(await cluster.nodes())
    assert len(old) == 5

    async with Traffic(cluster, "web") as traffic:
        spec = {"availabilityMode": "HA", "version": KUBERNETES_VERSION}
        await cluster.api.call(UPDATE, c=change(NAME, "aws", spec))
        state = await upgraded(cluster, timeout=2000)
    report(json.dumps(traffic.figures()))

    assert traffic.acknowledged
    assert traffic.acknowledged <= await traffic.stored()
    assert traffic.calls.longest_gap < 30
    assert traffic.writes.longest_gap < 30
    assert state["upgrade"]["fromVersion"] == f"v{EARLIER_VERSION}"
    assert await upgrade_backups(cluster) == ["PROVEN"]
    nodes = {
        it["metadata"]["name"]: it["status"]["nodeInfo"] for it in await cluster.items("nodes")
    }
    assert [each["kubeletVersion"] for each in nodes.values()] == [_NEW] * 5
    assert not old & nodes.keys()
    assert {each.name for each in cluster.lab.aws.instances()} == nodes.keys()
    pods = await cluster.items("pods", "--namespace=kube-system")
    images = {
        it["spec"]["containers"][0]["image"] for it in pods if it["spec"]["nodeName"] in nodes
    }
    assert {each.rpartition(":")[2] for each in images if "/kube-" in each} == {_NEW}
    members = sorted(await cluster.machines())
    assert await etcd_members(cluster, members[0]) == members
    assert await cluster.join_credentials() == []


async def age_certificate(cluster, days_left):
    """Gives the only API server a certificate like its own, from nearly a year ago."""
    (record,) = (await cluster.machines()).values()
    machine = cluster.lab.machine(record["instanceId"])
    own = x509.load_pem_x509_certificate(
        (await machine.run("cat", f"{_PKI}/apiserver.crt")).encode()
    )
    key = (await machine.run("cat", f"{_PKI}/ca.key")).encode()
    end = datetime.now(UTC) + timedelta(days=days_left)
    aged = x509.CertificateBuilder(
        own.issuer, own.subject, own.public_key(), x509.random_serial_number()
    )
    aged = aged.not_valid_before(end - timedelta(days=365)).not_valid_after(end)
    for extension in own.extensions:
        aged = aged.add_extension(extension.value, extension.critical)
    signed = aged.sign(serialization.load_pem_private_key(key, None), hashes.SHA256())
    await machine.write(f"{_PKI}/aged", signed.public_bytes(serialization.Encoding.PEM).decode())
    await machine.run("mv", f"{_PKI}/aged", f"{_PKI}/apiserver.crt")


async def only_machine(cluster):
    state = await cluster.api.one(STATE, name=NAME)
    (machine,) = (edge["node"] for edge in state["machines"]["edges"])
    left = datetime.fromisoformat(machine["certificatesExpireAt"]) - datetime.now(UTC)
    return machine, left.days


async def test_a_dev_cluster_renews_its_certificates_and_grows_to_ha_at_one_address(cluster):
    await cluster.create("gcp")
    await cluster.kubectl("create", "configmap", "kept")
    endpoint = (await cluster.api.one(STATE, name=NAME))["endpoint"]
    (founder,) = await cluster.machines()

    await age_certificate(cluster, days_left=20)
    state = await upgraded(cluster, timeout=900)
    machine, days_left = await only_machine(cluster)
    name = machine["metadata"]["name"]
    assert (machine["replaces"], state["endpoint"]) == (founder, endpoint)
    assert days_left >= 364
    assert await upgrade_backups(cluster) == ["PROVEN"]
    assert await cluster.nodes() == {name: True}
    assert await etcd_members(cluster, name) == [name]
    assert [each.name for each in cluster.lab.gcp.instances()] == [name]

    await a_machine_that_stays_renews_in_place(cluster, name)

    await cluster.api.call(UPDATE, c=change(NAME, "gcp", {"availabilityMode": "HA"}))
    assert (await upgraded(cluster, timeout=900))["endpoint"] == endpoint
    members = sorted(await cluster.machines())
    assert await etcd_members(cluster, name) == members
    (targets,) = cluster.lab.gcp.endpoints().values()
    assert len(targets) == len(members) == 3
    assert await cluster.kubectl("get", "configmap/kept", "--output=name") == "configmap/kept\n"


async def a_machine_that_stays_renews_in_place(cluster, name):
    async def is_renewed():
        machine, days_left = await only_machine(cluster)
        check = machine["status"]["checks"]["certificates"]
        pods = await cluster.items("pods", "--namespace=kube-system")
        restarted = [
            it for it in pods if "fleetgraph.io/renewed" in it["metadata"].get("labels", {})
        ]
        assert check["status"], check["message"]
        assert [each["status"]["phase"] for each in restarted] == ["Running"] * 4
        assert not [each for each in pods if each["metadata"]["name"].startswith("fleetgraph-")]
        return days_left >= 364 and "estimate" not in check["message"]

    await cluster.api.call(PAUSE, name=NAME)
    await age_certificate(cluster, days_left=20)
    await cluster.until("the certificates are renewed in place", is_renewed)
    await cluster.api.call(RESUME, name=NAME)
    await cluster.until("the cluster is ready", cluster.is_ready)
    assert list(await cluster.machines()) == [name]
