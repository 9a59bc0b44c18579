import json

import pytest

from entities.names import is_name
from tests.support.api import operations as ops
from tests.support.seeding import dump, one_of_each_kind, seed

LIST = """query ($search: SearchCluster) {
  infra_listBYOKClusters(search: $search) { edges { node { displayName } } }
}"""
UPDATE = """mutation ($kubeconfig: String, $labels: Map) {
  infra_updateBYOKCluster(clusterName: "c", kubeconfig: $kubeconfig, labels: $labels) {
    displayName recordVersion endpoint metadata { labels }
  }
}"""
CHECK_NAME = """query ($type: ResType!, $name: String!) {
  infra_checkNameAvailability(resType: $type, name: $name) { result suggestedNames }
}"""


def exactly(value):
    return {"matchType": "exact", "exact": value}


async def names(api, **search):
    return [each["displayName"] for each in await api.nodes(LIST, search=search)]


async def test_a_new_cluster_has_the_documented_defaults(api):
    await ops.create_cluster(api, "c")
    assert await api.one(
        """{ infra_getBYOKCluster(name: "c") {
          clusterDNSSuffix agent { version } globalVPN clusterSvcCIDR lastOnlineAt stale ownedBy
          status { isReady } syncStatus { action state }
        } }"""
    ) == {
        "clusterDNSSuffix": "c.local",
        "agent": None,
        "globalVPN": "default",
        "clusterSvcCIDR": "100.65.64.0/18",
        "lastOnlineAt": None,
        "stale": True,
        "ownedBy": None,
        "status": {"isReady": False},
        "syncStatus": {"action": "APPLY", "state": "IN_QUEUE"},
    }


async def test_every_violation_is_listed_at_once(api):
    cluster = ops.cluster_input("Not_A_Name", labels={"bad key": "x", "n": 1}, displayName="a\tb")
    refusal = await api.refusal(ops.CREATE_CLUSTER, cluster=cluster | {"kubeconfig": "a: ["})
    assert sorted(refusal["paths"]) == [
        "cluster.displayName",
        "cluster.kubeconfig",
        "cluster.metadata.labels.bad key",
        "cluster.metadata.labels.n",
        "cluster.metadata.name",
    ]


@pytest.mark.parametrize(
    "user",
    [
        {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "true"}},
        {"auth-provider": {"name": "oidc"}},
        {"tokenFile": "token"},
        {"client-certificate": "a.crt", "client-key": "a.key"},
    ],
)
async def test_the_server_runs_nothing_and_opens_no_file_for_a_kubeconfig(api, user):
    kubeconfig = json.loads(ops.kubeconfig_for("https://127.0.0.1:1"))
    kubeconfig["users"][0]["user"] = user
    cluster = ops.cluster_input("c", kubeconfig=json.dumps(kubeconfig))

    refusal = await api.refusal(ops.CREATE_CLUSTER, cluster=cluster)
    assert set(refusal["paths"]) == {"cluster.kubeconfig"}
    assert "fleetgraph cluster attach" in refusal["message"]


async def test_an_address_outside_the_egress_policy_is_refused_before_it_is_stored(api):
    cluster = ops.cluster_input("c", kubeconfig=ops.kubeconfig_for("https://[::1]:1"))
    refusal = await api.refusal(ops.CREATE_CLUSTER, cluster=cluster)
    assert "FLEETGRAPH_EGRESS_ALLOW" in refusal["message"]


async def test_an_update_keeps_what_it_leaves_out_or_masks(api):
    kubeconfig = ops.kubeconfig_for("https://127.0.0.1:1")
    await ops.create_cluster(api, "c", labels={"env": "prod"}, kubeconfig=kubeconfig)
    kept = {
        "displayName": "c",
        "recordVersion": 1,
        "endpoint": "https://127.0.0.1:1",
        "metadata": {"labels": {"env": "prod"}},
    }

    assert await api.one(UPDATE, kubeconfig="********") == kept
    assert await api.one(UPDATE, kubeconfig=kubeconfig) == kept
    assert await api.one(UPDATE, labels={}) == kept | {
        "recordVersion": 2,
        "metadata": {"labels": {}},
    }
    assert await names(api, labels="env") == []


async def test_a_list_hides_other_peoples_clusters_unless_asked(api):
    await ops.create_cluster(api, "shared")
    await ops.create_cluster(api, "mine", ownedBy="a-admin")
    await ops.create_cluster(api, "theirs", ownedBy="somebody")

    assert await names(api) == await names(api, allClusters=exactly(False)) == ["shared", "mine"]
    assert await names(api, allClusters=exactly(True)) == ["shared", "mine", "theirs"]
    assert await api.one(ops.GET_CLUSTER, name="theirs")


async def test_cluster_filters(api):
    await ops.create_cluster(api, "c")
    assert await names(api, isReady=exactly(False), cloudProviderName=exactly("byok")) == ["c"]
    assert await names(api, isReady=exactly(True)) == []
    assert await names(api, cloudProviderName=exactly("no-such-cloud")) == []
    assert await names(api, region=exactly("us-east-1")) == []


async def test_a_clusters_records_go_with_it(api, backend):
    for name in ("gone", "kept"):
        await ops.create_cluster(api, name)
        await seed(backend, api.account, name, *one_of_each_kind("a"))
        await api.call(ops.CREATE_DOMAIN, entry=ops.domain_input(f"{name}.test", name))

    await api.call(ops.DELETE_CLUSTER, name="gone")

    stored = await dump(backend, api.account)
    del stored["audit"]
    assert [d["clusterName"] for found in stored.values() for d in found if "clusterName" in d] == [
        "kept"
    ] * (len(one_of_each_kind("a")) + 3)


@pytest.mark.parametrize("name", ["taken", "", "My Cluster!", "x" * 300, "日本", "a\0"])
@pytest.mark.parametrize("res_type", ["cluster", "byok_cluster"])
async def test_a_taken_or_invalid_name_gets_three_free_suggestions(api, res_type, name):
    await ops.create_cluster(api, "taken")
    answer = await api.one(CHECK_NAME, type=res_type, name=name)

    assert answer["result"] is False
    assert len(set(answer["suggestedNames"])) == 3
    for suggestion in answer["suggestedNames"]:
        assert is_name(suggestion)
        assert (await api.one(CHECK_NAME, type=res_type, name=suggestion))["result"]


async def test_each_kind_has_its_own_names(api):
    await ops.create_cluster(api, "taken")
    answer = await api.one(CHECK_NAME, type="providersecret", name="taken")
    assert answer == {"result": True, "suggestedNames": []}
