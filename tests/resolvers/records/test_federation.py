"""Entities, as a gateway asks for them."""

import pytest

from adapters.mongo.records import Records
from tests.support.api import releases
from tests.support.api.operations import create_cluster
from tests.support.api.sample_records import NOWHERE

ENTITIES = """query ($r: [_Any!]!) { _entities(representations: $r) {
  __typename
  ... on Cluster { displayName adminKubeconfig { value } }
  ... on BYOKCluster { displayName }
  ... on HelmRelease { displayName spec { values } }
} }"""


def named(type_name, name, **key):
    return {"__typename": type_name, "metadata": {"name": name}, **key}


async def test_entities_come_in_order_by_either_key_masked_by_role(api, operator):
    cluster = await create_cluster(api, "home")
    values = {"password": "marker-secret"}
    wanted = releases.release_input("web", chartRepoURL=NOWHERE, chartName="a", values=values)
    release = await api.one(releases.CREATE, cluster="home", release=wanted)
    asked = [
        named("HelmRelease", "web", clusterName="home"),
        named("NodePool", "absent", clusterName="home"),
        {"__typename": "Cluster", "id": cluster["id"]},
        named("BYOKCluster", "home"),
        {"__typename": "HelmRelease", "id": release["id"]},
        {"__typename": "HelmRelease", "id": cluster["id"]},
    ]
    web = {"__typename": "HelmRelease", "displayName": "web", "spec": {"values": values}}
    assert await api.one(ENTITIES, r=asked) == [
        web,
        None,
        {"__typename": "Cluster", "displayName": "home", "adminKubeconfig": None},
        {"__typename": "BYOKCluster", "displayName": "home"},
        web,
        None,
    ]

    viewer = await api.with_role("viewer")
    masked = await viewer.one(releases.GET, cluster="home", name="web")
    (seen,) = await viewer.one(ENTITIES, r=asked[:1])
    assert seen["spec"]["values"] == masked["spec"]["values"] != values
    assert await (await operator.new_account()).one(ENTITIES, r=asked) == [None] * len(asked)


async def test_many_entities_take_one_read_for_each_type_and_key(api, monkeypatch):
    ids = [(await create_cluster(api, f"c{n}"))["id"] for n in range(3)]
    asked = [named("BYOKCluster", f"c{n}") for n in range(50)]
    asked += [{"__typename": "BYOKCluster", "id": each} for each in ids]
    reads, find = [], Records._find

    def counted(records, *arguments):
        reads.append(records._account)
        return find(records, *arguments)

    monkeypatch.setattr(Records, "_find", counted)
    assert sum(map(bool, await api.one(ENTITIES, r=asked))) == 6
    assert reads.count(api.account) == 2


@pytest.mark.parametrize(
    "representation",
    [
        "text",
        {},
        {"__typename": ["Cluster"]},
        {"__typename": "Token", "id": "1"},
        {"__typename": "Cluster", "id": {"$ne": None}},
        named("Cluster", {"$ne": None}),
        named("NodePool", "lacks-its-cluster"),
    ],
)
async def test_a_malformed_representation_is_named(operator, representation):
    refusal = await operator.refusal(ENTITIES, r=[named("Cluster", "fine"), representation])
    assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", ["representations.1"])


async def test_the_cost_of_entities_grows_with_their_number(operator):
    query = """query ($r: [_Any!]!) { _entities(representations: $r) {
      ... on Cluster { nodes(pagination: {first: 1000}) { edges { node { id } } } }
    } }"""
    one = [named("Cluster", "absent")]
    assert await operator.one(query, r=one) == [None]
    assert (await operator.refusal(query, r=one * 200))["code"] == "LIMIT_EXCEEDED"
