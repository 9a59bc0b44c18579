from contextlib import asynccontextmanager

import pytest

from tests.support.api.operations import create_cluster
from tests.support.seeding import claim, one_of_each_kind, seed, volume

FLEET = """{ infra_listBYOKClusters(pagination: {first: 20}) { edges { node {
  displayName
  pvcs(pagination: {first: 2, orderBy: "metadata.name", sortDirection: DESC}) {
    totalCount
    edges { node { displayName volume { clusterName displayName } } }
  }
  pods { edges { node { displayName node { clusterName displayName } } } }
} } } }"""
GET_CLAIM = """query ($namespace: String) {
  infra_getPVC(clusterName: "c", name: "data", namespace: $namespace) { metadata { namespace } }
}"""


@asynccontextmanager
async def queries_of(backend):
    """What MongoDB's profiler saw."""
    database, seen = backend.store.database, []
    await database.command("profile", 2)
    try:
        yield seen
    finally:
        await database.command("profile", 0)
    seen += (
        await database["system.profile"].find({"op": {"$in": ["query", "command"]}}).to_list(None)
    )
    seen[:] = [each for each in seen if {"find", "aggregate"} & each["command"].keys()]
    await database["system.profile"].drop()


@pytest.mark.parametrize("clusters", [1, 12])
async def test_links_take_one_query_each_however_many_records(api, backend, clusters):
    for name in (f"c{n}" for n in range(clusters)):
        await create_cluster(api, name)
        await seed(backend, api.account, name, *(o for x in "abc" for o in one_of_each_kind(x)))

    async with queries_of(backend) as counting:
        await api.nodes(FLEET)
    async with queries_of(backend) as queries:
        found = await api.nodes(FLEET)

    assert sum("$count" in str(each["command"]) for each in counting) == 1
    read = sorted(each["ns"].partition(".")[2] for each in queries)
    assert read == [
        "clusters",
        "nodes",
        "persistentvolumeclaims",
        "persistentvolumes",
        "pods",
        "tokens",
    ]
    assert len(found) == clusters
    for cluster in found:
        here = {"clusterName": cluster["displayName"]}
        assert cluster["pvcs"]["totalCount"] == 3
        assert [edge["node"] for edge in cluster["pvcs"]["edges"]] == [
            {"displayName": x, "volume": here | {"displayName": x}} for x in "cb"
        ]
        assert [edge["node"] for edge in cluster["pods"]["edges"]] == [
            {"displayName": x, "node": here | {"displayName": x}} for x in "abc"
        ]


@pytest.mark.parametrize(
    ("selection", "counted"),
    [("edges { cursor }", False), ("... on PodPaginatedRecords { n: totalCount }", True)],
)
async def test_the_total_is_counted_only_when_selected(api, backend, selection, counted):
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", *one_of_each_kind("a"))
    async with queries_of(backend) as queries:
        await api.call(f"{{ infra_listPods(pq: {{first: 0}}) {{ {selection} }} }}")
    assert ("$count" in str(queries)) == counted


async def test_nodes_and_attachments_link_both_ways(api, backend):
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", *one_of_each_kind("a"), *one_of_each_kind("b"))

    assert await api.one(
        """{ infra_getVolumeAttachment(clusterName: "c", name: "b") {
          cluster { displayName } volume { displayName }
          node { pods { edges { node { displayName } } } }
        } }"""
    ) == {
        "cluster": {"displayName": "c"},
        "volume": {"displayName": "b"},
        "node": {"pods": {"edges": [{"node": {"displayName": "b"}}]}},
    }


async def test_a_released_volume_does_not_link_to_a_new_claim_of_the_same_name(api, backend):
    def held_by(name, uid):
        manifest = volume(name)
        manifest["spec"]["claimRef"] = {"namespace": "default", "name": "data", "uid": uid}
        return manifest

    await create_cluster(api, "c")
    objects = claim("data", uid="new"), held_by("released", "old"), held_by("bound", "new")
    await seed(backend, api.account, "c", *objects)

    found = await api.nodes("{ infra_listPVs { edges { node { claim { displayName } } } } }")
    assert found == [{"claim": None}, {"claim": {"displayName": "data"}}]


async def test_an_ambiguous_claim_names_its_namespaces(api, backend):
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", claim("data", "shop"))
    assert await api.one(GET_CLAIM) == {"metadata": {"namespace": "shop"}}

    await seed(backend, api.account, "c", claim("data", "blog"))
    refusal = await api.refusal(GET_CLAIM)
    assert refusal["paths"] == ["namespace"]
    assert "blog, shop" in refusal["message"]
    assert await api.one(GET_CLAIM, namespace="blog") == {"metadata": {"namespace": "blog"}}
