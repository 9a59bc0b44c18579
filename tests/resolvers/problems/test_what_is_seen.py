"""Narrowing, grants, stale clusters, and what an answer reads."""

from datetime import timedelta

import pytest

from entities.records.status import CATCHING_UP
from tests.resolvers.request.test_links import queries_of
from tests.support.api.grants import guest_with
from tests.support.problems import UNHEALTHY, Mirror, crashing, pod_in, running, unhealthy
from tests.support.seeding import manifest, seed


@pytest.fixture
async def fleet(api, backend, prod):
    for cluster in (prod, await Mirror.of(api, backend, "test")):
        await cluster.put(crashing("a", namespace="shop"), crashing("b"), manifest("Node", "n", {}))
    return api


def names(found):
    assert found["total"] == len(found["items"])
    return sorted(f"{each['clusterName']}/{each['name']}" for each in found["items"])


def unseen(found):
    return [(each["clusterName"], each["cause"], each["resources"]) for each in found["unseen"]]


async def test_the_answer_is_narrowed_to_a_cluster_and_a_namespace(fleet):
    assert names(await unhealthy(fleet, cluster="prod")) == ["prod/a", "prod/b", "prod/n"]
    assert names(await unhealthy(fleet, namespace="shop")) == ["prod/a", "test/a"]
    assert names(await unhealthy(fleet, cluster="test", namespace="shop")) == ["test/a"]


@pytest.mark.parametrize("place", [{"cluster": "prdo"}, {"namespace": "shpo"}])
async def test_a_mistyped_place_is_not_called_healthy(fleet, place):
    assert (await fleet.refusal(UNHEALTHY, **place))["code"] == "NOT_FOUND"


async def test_a_guest_gets_only_the_problems_and_gaps_of_its_grants(fleet, prod):
    await prod.report("nodes", reason=CATCHING_UP)
    in_shop = await guest_with(fleet, clusterNames=["prod"], namespaces=["shop"])
    in_test = await guest_with(fleet, clusterNames=["test"])

    found = await unhealthy(in_shop)
    assert (names(found), unseen(found)) == (["prod/a"], [])
    found = await unhealthy(in_test)
    assert (names(found), unseen(found)) == (["test/a", "test/b", "test/n"], [])
    for place in ({"cluster": "test"}, {"namespace": "default"}):
        assert (await in_shop.refusal(UNHEALTHY, **place))["code"] == "NOT_FOUND"


async def test_what_is_only_last_known_or_cannot_be_seen_says_so(fleet, prod):
    assert (await unhealthy(fleet))["unseenClusters"] == 0
    await prod.report("nodes", reason=CATCHING_UP)
    await prod.report("warnings", reason="PERMISSION")
    found = await unhealthy(fleet)
    assert unseen(found) == [("prod", "WITHHELD", ["warnings"]), ("prod", "BEHIND", ["nodes"])]
    assert found["unseenClusters"] == 1
    assert await prod.problems("name", "stale") == [("a", False), ("b", False), ("n", True)]

    await prod.report(heard=timedelta(minutes=-5))
    assert await prod.problems("category", "stale") == [
        ("CLUSTER_OFFLINE", False),
        *[("CRASH_LOOP", True)] * 2,
        ("NODE_NOT_READY", True),
    ]
    found = await unhealthy(fleet, cluster="prod", namespace="unknown")
    assert (found["total"], found["unseen"][0]["cause"]) == (0, "OFFLINE")


@pytest.mark.parametrize("place", [{}, {"cluster": "prod", "namespace": "default"}])
@pytest.mark.parametrize("is_guest", [False, True])
async def test_healthy_pods_are_not_read(api, backend, prod, place, is_guest):
    healthy = (pod_in(f"p{n}", running(9), ready=True) for n in range(200))
    await seed(backend, api.account, "prod", *healthy, crashing("bad"))
    asker = await guest_with(api, clusterNames=["prod"]) if is_guest else api
    async with queries_of(backend) as queries:
        assert names(await unhealthy(asker, **place)) == ["prod/bad"]
    assert sum(each["docsExamined"] + each["keysExamined"] for each in queries) < 100
