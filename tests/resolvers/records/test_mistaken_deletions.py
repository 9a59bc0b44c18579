"""A deletion does not answer true while the record that its name stands for lives on."""

from tests.support.api import managed_clusters
from tests.support.api import operations as ops

APPLY = "mutation ($r: [Map!]) { infra_apply(records: $r) { records { outcome } } }"
DELETE_RELEASE = """mutation ($name: String!) {
  infra_deleteHelmRelease(clusterName: "edge", releaseName: $name, force: true)
}"""
GET_CLUSTER = "query ($name: String!) { infra_getCluster(name: $name) { markedForDeletion } }"


async def test_a_cluster_of_the_other_kind_is_refused_with_the_right_mutation(api, gcp):
    await ops.create_cluster(api, "attached")
    await managed_clusters.add_gcp_secret(api, gcp)
    await api.call(APPLY, r=[{"kind": "Cluster"} | managed_clusters.managed_input("built")])

    for mutation, name, right in [
        (managed_clusters.DELETE, "attached", "infra_deleteBYOKCluster"),
        (ops.DELETE_CLUSTER, "built", "infra_deleteCluster"),
    ]:
        refusal = await api.refusal(mutation, name=name)
        assert (refusal["code"], right in refusal["message"]) == ("BAD_INPUT", True)
        assert not (await api.one(GET_CLUSTER, name=name))["markedForDeletion"]
        assert await api.one(mutation, name="gone") is True


async def test_helms_name_for_a_release_is_refused_with_the_records(api):
    await ops.create_cluster(api, "edge")
    spec = {"chartRepoURL": "http://127.0.0.1:9", "chartName": "web", "releaseName": "web"}
    release = {"kind": "HelmRelease", "metadata": {"name": "shop"}, "clusterName": "edge"}
    await api.call(APPLY, r=[release | {"spec": spec | {"chartVersion": "1.0.0"}}])

    refusal = await api.refusal(DELETE_RELEASE, name="web")

    assert (refusal["code"], "'shop'" in refusal["message"]) == ("BAD_INPUT", True)
    assert [await api.one(DELETE_RELEASE, name=name) for name in ("shop", "web")] == [True, True]
