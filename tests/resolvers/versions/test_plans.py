import pytest

from entities.base import now
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clusters.cluster import CLUSTERS
from entities.machines.machine import MACHINES
from services.machines.life_cycle import add_machine
from tests.support.api import hosted_clusters as hosted
from tests.support.api import managed_clusters as managed
from tests.support.api.grants import guest_with
from tests.support.api.operations import create_cluster
from tests.support.problems import Mirror
from tests.support.seeding import manifest

PLAN = """query ($name: String!, $version: String) {
  infra_planClusterUpgrade(name: $name, version: $version) {
    fromVersion toVersion refusal notes machines { name poolName version reasons }
  }
}"""
WARNINGS = "{ infra_fleetSummary { warnings { items { clusterName } } } }"


async def test_a_managed_clusters_machines_are_named(api, backend, gcp):
    await managed.add_gcp_secret(api, gcp)
    await api.call(managed.CREATE, c=managed.managed_input(spec={"version": "1.35"}))
    cluster = await backend.store.records(MANAGED_CLUSTERS, api.account).get({})
    await backend.store.transaction(lambda tx: add_machine(tx, cluster, cluster.spec.control_plane))
    machines = backend.store.records(MACHINES, api.account)
    await machines.set({}, {"joinedAt": now()})

    plan = await api.one(PLAN, name="shop")

    assert (plan["toVersion"], plan["refusal"]) == ("v1.36.5+k3s1", None)
    name = (await machines.get({})).metadata.name
    assert plan["machines"] == [
        {"name": name, "poolName": None, "version": "v1.35.9+k3s1", "reasons": ["VERSION"]}
    ]
    assert (await api.one(PLAN, name="shop", version="1.35"))["machines"] == []
    assert "downgrade" in (await api.one(PLAN, name="shop", version="1.34"))["refusal"]

    await backend.store.transaction(lambda tx: add_machine(tx, cluster, cluster.spec.control_plane))
    await machines.set({"joinedAt": None}, {"joinedAt": now(), "version": "v1.36.5+k3s1"})
    assert "downgrade" in (await api.one(PLAN, name="shop", version="1.35"))["refusal"]


async def test_an_attached_k3s_is_not_refused_for_an_etcd_that_it_may_not_have(api, backend):
    await create_cluster(api, "edge")
    clusters = backend.store.records(CLUSTERS, api.account)
    await clusters.set({}, {"kubernetesVersion": "v1.33.4+k3s1"})
    plan = await api.one(PLAN, name="edge")
    assert plan["refusal"] is None
    assert "3.5.26" in plan["notes"][0]


async def test_a_hosted_k3s_is_told_that_it_gets_no_backup(api):
    await create_cluster(api, "host")
    sent = hosted.hosted_input(spec={"distribution": "k3s"}, hosted={"hostCluster": "host"})
    await api.call(hosted.CREATE, c=sent)
    plan = await api.one(PLAN, name="ci")
    assert plan["toVersion"] == "v1.37.2+k3s1"
    assert plan["notes"][-1].startswith("No backup would be taken first.")


async def test_a_hosted_cluster_may_not_leave_its_workers_four_versions_behind(api, backend):
    await create_cluster(api, "host")
    await api.call(hosted.CREATE, c=hosted.hosted_input(hosted={"hostCluster": "host"}))
    node = manifest("Node", "attic", {}) | {"status": {"nodeInfo": {"kubeletVersion": "v1.33.4"}}}
    await Mirror(api, backend.store, "ci").put(node)

    refusal = await api.refusal(hosted.UPDATE, c=hosted.hosted_input(spec={"version": "1.37"}))
    assert "would leave attic more than 3 minor versions behind" in refusal["message"]


@pytest.mark.parametrize("version", [None, "", "latest", "2.0", "1.34; id", "1.34.3.1"])
async def test_a_version_that_is_missing_or_malformed_is_refused(api, version):
    await create_cluster(api, "new")
    refusal = await api.refusal(PLAN, name="new", version=version)
    assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", ["version"])


async def test_a_guest_plans_only_a_whole_cluster_and_is_warned_only_of_its_own(api, backend):
    for name in ("held", "other"):
        await create_cluster(api, name)
        clusters = backend.store.records(CLUSTERS, api.account)
        await clusters.set({"metadata.name": name}, {"kubernetesVersion": "v1.19.16"})
    whole = await guest_with(api, role="viewer", clusterNames=["held"])
    part = await guest_with(api, clusterNames=["held"], namespaces=["shop"])

    assert (await whole.one(PLAN, name="held"))["toVersion"] == "1.20"
    assert (await whole.refusal(PLAN, name="other"))["code"] == "FORBIDDEN"
    assert (await part.refusal(PLAN, name="held"))["code"] == "FORBIDDEN"
    assert (await part.one(WARNINGS))["warnings"]["items"] == [{"clusterName": "held"}]
