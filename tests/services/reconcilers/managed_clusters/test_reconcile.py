"""Managed clusters from the mutation to a running control plane, and when that fails."""

import asyncio
import base64
from datetime import timedelta

import pytest
from cryptography import x509

from adapters.kubernetes import KubeClient
from entities.base import now
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.machines.machine import MachinePhase
from tests.support.api import kubeconfigs
from tests.support.api.managed_clusters import (
    CREATE,
    DELETE,
    GET,
    KUBECONFIG,
    RETRY,
    UPDATE,
    audited,
    change,
    in_phase,
    is_ready,
    managed_input,
    managed_when,
    says,
    until_gone,
)
from tests.support.api.operations import is_synced
from tests.support.gcp.fixtures import compute_error
from tests.support.timing import override_timing

pytestmark = pytest.mark.slow

ELSEWHERE = """{
  infra_listClusters { edges { node { adminKubeconfig { value } } } }
  infra_getCluster(name: "shop") {
    adminKubeconfig @skip(if: true) { value }
    nodes { edges { node { cluster { adminKubeconfig { value } } } } }
  }
}"""


@pytest.mark.parametrize("provider", ["aws", "gcp"])
async def test_one_mutation_gives_a_mirrored_cluster_and_another_an_empty_account(
    simulated_fleet, provider
):
    api, backend, cloud = (
        simulated_fleet.api,
        simulated_fleet.backend,
        getattr(simulated_fleet, provider),
    )
    simulated_fleet.joins = lambda _: False
    await api.call(CREATE, c=managed_input(provider=provider))
    booting = await managed_when(api, says("Waiting for the API server to start"))
    assert (booting["status"]["phase"], booting["syncStatus"]["error"]) == ("Provisioning", None)
    assert booting["status"]["checks"]["connection"]["state"] == "yet-to-be-reconciled"
    assert await api.one(KUBECONFIG, name="shop") == {"adminKubeconfig": None}

    simulated_fleet.joins = lambda _: True
    cluster = await managed_when(api, is_synced)
    assert (cluster["status"]["phase"], cluster["status"]["reason"]) == ("Provisioned", None)
    steps = [each["name"] for each in cluster["status"]["checkList"]]
    assert steps[:3] == ["network", "controlPlane", "connection"]
    assert list(cloud.endpoints()) == [cluster["spec"]["publicDNSHost"]]
    assert cluster["spec"][provider]["vpc"]
    assert (cluster["recordVersion"], cluster["stale"]) == (1, False)
    await managed_when(api, lambda it: "instance" in {e["type"] for e in it["cloudResources"]})

    viewer = await api.with_role("viewer")
    assert await viewer.one(KUBECONFIG, name="shop") == {"adminKubeconfig": None}
    listed, got = (await api.call(ELSEWHERE)).values()
    assert listed["edges"] == [{"node": {"adminKubeconfig": None}}]
    assert got["nodes"]["edges"] == [{"node": {"cluster": {"adminKubeconfig": None}}}]
    member = await api.with_role("member")
    assert (await member.refusal(kubeconfigs.DIRECT, name="shop"))["code"] == "FORBIDDEN"
    admin = parse_kubeconfig(await kubeconfigs.direct(api, "shop"), None)
    async with KubeClient(admin, backend.connector.egress) as kube:
        assert await kube.cluster_uid() == cluster["clusterUID"]
    certificate = x509.load_pem_x509_certificate(admin.client_certificate.encode())
    assert certificate.not_valid_after_utc <= now() + timedelta(hours=1)
    (entry,) = await audited(backend, api, "issue_kubeconfig")
    assert (entry.created_by.user_name, "direct" in entry.message) == ("a-admin", True)
    encoded = (await member.one(KUBECONFIG, name="shop"))["adminKubeconfig"]
    proxied = parse_kubeconfig(base64.b64decode(encoded["value"]).decode(), None)
    assert (proxied.client_certificate, proxied.token[:4]) == (None, "fgk_")
    assert proxied.server.endswith(f"/k8s/{api.account}/shop")

    await api.call(UPDATE, c=change(provider=provider, spec={"apiCIDRs": ["127.0.0.1/32"]}))
    await managed_when(api, is_synced)
    (site,) = await simulated_fleet.sites("shop")
    assert "0.0.0.0/0" not in site.firewall.api_sources

    await api.call(DELETE, name="shop")
    await until_gone(api)
    assert cloud.leftovers() == []


async def test_a_paused_cluster_builds_nothing_until_it_is_resumed(simulated_fleet):
    api = simulated_fleet.api
    masters = {"instanceType": "t3.large", "nvidiaGpuEnabled": True}
    wanted = managed_input(provider="aws", block={"k3sMasters": masters}, paused=True)
    await api.call(CREATE, c=wanted)

    cluster = await managed_when(api, says("paused"))
    assert cluster["status"]["phase"] == "Pending"
    disk = {"rootVolumeSize": 50, "rootVolumeType": "gp3"}
    assert cluster["spec"]["aws"]["k3sMasters"] == masters | disk
    assert await simulated_fleet.sites("shop") == simulated_fleet.aws.leftovers() == []

    await api.call(UPDATE, c=change(provider="aws", paused=False))
    (instance,) = await simulated_fleet.until(simulated_fleet.aws.instances)
    assert instance.instance_type == "t3.large"


async def test_a_first_machine_that_does_not_join_fails_the_cluster_until_a_retry(simulated_fleet):
    api, cloud = simulated_fleet.api, simulated_fleet.gcp
    simulated_fleet.joins = lambda _: False
    await api.call(CREATE, c=managed_input())
    (first,) = await simulated_fleet.until(cloud.instances)
    cloud.consoles[first.id] = "booting\nthe download failed"
    with override_timing(machine_join=0):
        failed = await managed_when(api, in_phase("Failed"))

    assert "infra_retryCluster" in failed["status"]["reason"]
    assert "the download failed" in failed["status"]["checks"]["controlPlane"]["error"]
    seen = await (await api.with_role("viewer")).one(GET, name="shop")
    assert "did not join" in seen["status"]["checks"]["controlPlane"]["error"]
    assert "the download failed" not in repr(seen)

    simulated_fleet.joins = lambda machine: machine.instance_id != first.id
    assert (await api.one(RETRY, name="shop"))["status"]["phase"] == "Provisioning"
    await managed_when(api, is_ready)
    (second,) = cloud.instances()
    assert second.id != first.id


async def test_a_network_that_the_cloud_will_not_accept_fails_the_cluster_until_a_retry(
    simulated_fleet,
):
    api, cloud = simulated_fleet.api, simulated_fleet.gcp
    await api.call(CREATE, c=managed_input(paused=True))
    cloud.refuse("demo-project", compute_error(400, "invalid", "Invalid value for field 'name'"))
    await api.call(UPDATE, c=change(paused=False))

    failed = await managed_when(api, in_phase("Failed"))
    assert failed["status"]["checks"]["network"]["reason"] == "INVALID"
    assert "infra_retryCluster" in failed["status"]["reason"]

    cloud.restore("demo-project")
    await api.call(RETRY, name="shop")
    await simulated_fleet.until(cloud.instances)
    await managed_when(api, in_phase("Provisioning"))


async def test_a_dev_cluster_that_loses_its_machine_is_never_founded_again(simulated_fleet):
    api, cloud = simulated_fleet.api, simulated_fleet.gcp
    await simulated_fleet.create_cluster("shop", "gcp")

    cloud.vanish(cloud.instances()[0].id)

    failed = await managed_when(api, in_phase("Failed"))
    assert "it would come back empty" in failed["status"]["reason"]
    assert (await api.refusal(RETRY, name="shop"))["code"] == "CONFLICT"
    assert cloud.instances() == []
    await api.call(DELETE, name="shop")
    await until_gone(api)
    assert cloud.leftovers() == []


async def test_an_ha_control_plane_grows_and_is_repaired_one_machine_at_a_time(simulated_fleet):
    api, cloud = simulated_fleet.api, simulated_fleet.gcp
    await simulated_fleet.create_cluster("shop", "gcp", availabilityMode="HA")
    machines = sorted(await simulated_fleet.machines("shop"), key=lambda each: each.id)
    assert len({each.spec.zone for each in machines}) == 3
    assert [each.founds_cluster for each in machines] == [True, False, False]
    assert machines[0].joined_at < machines[1].creation_time
    assert machines[1].joined_at < machines[2].creation_time

    async def replaced(lost):
        await simulated_fleet.gone(lost)
        await managed_when(api, is_ready)
        present = await simulated_fleet.machines("shop")
        assert {each.spec.zone for each in present} == {each.spec.zone for each in machines}
        assert [each.phase for each in present] == [MachinePhase.RUNNING] * 3
        assert not any(each.founds_cluster for each in present)
        return present

    cloud.vanish(machines[0].instance_id)
    await replaced(machines[0])

    cloud.vanish(machines[1].instance_id)
    waiting = await managed_when(api, says("It is replaced at"))
    assert (waiting["status"]["phase"], waiting["stale"]) == ("Provisioned", False)
    await api.call(RETRY, name="shop")
    present = await replaced(machines[1])

    for machine in present[:2]:
        cloud.vanish(machine.instance_id)
    await managed_when(api, in_phase("Failed"))
    assert not any(each.marked_for_deletion for each in await simulated_fleet.machines("shop"))


async def test_the_servers_certificate_is_renewed_unnoticed(simulated_fleet, timing):
    timing(cluster_access_renewal=2)
    # The first backup would change the status meanwhile.
    before = await simulated_fleet.create_cluster("shop", "gcp", backups={"enabled": False})
    certificates = set()

    async with asyncio.timeout(120):
        while len(certificates) < 3:
            cluster = await simulated_fleet.cluster("shop")
            certificates.add(simulated_fleet.backend.connector.access(cluster).client_certificate)
            assert cluster.status.model_dump() == before.status.model_dump()
            assert cluster.record_version == 1
            await asyncio.sleep(0.05)
