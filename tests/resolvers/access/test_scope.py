"""A scope that is narrowed in the rules alone is honoured by every way of reading."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass

import pytest

from entities.access.accounts import Role
from entities.access.rules import Caller, Scope
from entities.clusters.cluster import CLUSTERS
from entities.events.event import AUDIT
from entities.mirror.kinds import NAMESPACE, PODS
from entities.records.changes import RecordSelector
from entities.records.conditions import In, any_of
from entities.records.kind import NAME
from entities.records.record import CreatedOrUpdatedBy
from services.records.subscriptions import record_changes
from tests.support.api.operations import create_cluster
from tests.support.api.waits import WAIT
from tests.support.seeding import pod, seed

NARROW = "narrow"
PODS_PAGE = """query ($page: CursorPaginationIn, $search: SearchPods) {
  infra_listPods(pagination: $page, search: $search) {
    totalCount pageInfo { endCursor } edges { node { metadata { name } } }
  }
}"""
CLUSTERS_PAGE = """query ($page: CursorPaginationIn) {
  infra_listBYOKClusters(pagination: $page) {
    totalCount pageInfo { endCursor } edges { node { metadata { name } } }
  }
}"""
GET_CLUSTER = "query ($name: String!) { infra_getBYOKCluster(name: $name) { id } }"


@dataclass(frozen=True)
class DevAndShop(Scope):
    """Sees the cluster `dev`, and the namespace `shop` of `prod`."""

    def visible(self, kind):
        if kind.collection == CLUSTERS.collection:
            return {NAME: In(["dev", "prod"])}
        if kind is PODS:
            return any_of({"clusterName": "dev"}, {"clusterName": "prod", NAMESPACE: "shop"})
        if kind is AUDIT:
            return super().visible(kind) | {"displayName": In(["dev", "prod"])}
        return super().visible(kind)


@pytest.fixture(autouse=True)
def narrowed(monkeypatch):
    def scope(caller):
        sort = DevAndShop if caller.author.user_name == NARROW else Scope
        return sort(caller.account, caller.role, caller.is_operator)

    monkeypatch.setattr(Caller, "scope", property(scope))


@pytest.fixture
async def callers(api, backend):
    """They have one role, so only their scopes tell them apart."""
    for name in ("dev", "hidden", "prod"):
        await create_cluster(api, name)
        await seed(backend, api.account, name, pod(f"{name}-web"), pod(f"{name}-shop", "shop"))
    return await api.with_role("member"), await api.with_role("member", NARROW)


def names(page):
    return [edge["node"]["metadata"]["name"] for edge in page["edges"]]


async def test_gets_waits_and_entities_find_only_what_is_in_scope(callers):
    wide, narrow = callers
    entities = """query ($all: [_Any!]!) {
      _entities(representations: $all) { ... on BYOKCluster { displayName } }
    }"""
    ids = [(await wide.one(GET_CLUSTER, name=name))["id"] for name in ("dev", "hidden")]
    wanted = [{"__typename": "BYOKCluster", "id": each} for each in ids]
    wanted += [{"__typename": "BYOKCluster", "metadata": {"name": "hidden"}}]

    assert await narrow.one(GET_CLUSTER, name="dev") == {"id": ids[0]}
    assert (await narrow.refusal(GET_CLUSTER, name="hidden"))["code"] == "NOT_FOUND"
    waited = await narrow.refusal(WAIT, kind="BYOKCluster", name="hidden", seconds=0)
    assert waited["code"] == "NOT_FOUND"
    assert list(map(bool, await narrow.one(entities, all=wanted))) == [True, False, False]
    assert all(await wide.one(entities, all=wanted))


async def test_pages_and_cached_totals_are_each_scopes_own(callers):
    wide, narrow = callers
    for caller, total in [(wide, 6), (narrow, 3)] * 2:
        assert (await caller.one(PODS_PAGE, page={"first": 1}))["totalCount"] == total
        assert len(names(await caller.one(PODS_PAGE, page={"first": 10}))) == total
    assert set(names(await narrow.one(PODS_PAGE))) == {"dev-web", "dev-shop", "prod-shop"}


async def test_a_cached_total_follows_a_write_to_a_field_that_only_the_scope_reads(
    api, backend, callers
):
    query = "{ infra_listEvents(pagination: {first: 1}) { totalCount } }"
    wide, narrow = callers
    assert (await wide.one(query))["totalCount"] > (await narrow.one(query))["totalCount"] == 2
    events = backend.store.records(AUDIT, api.account)
    assert await events.set({"displayName": "hidden"}, {"displayName": "dev"})
    assert (await narrow.one(query))["totalCount"] == 3


async def test_neither_a_cursor_nor_a_filter_on_the_same_path_widens_a_scope(callers):
    _, narrow = callers
    by_name = {"first": 1, "orderBy": NAME}
    first = await narrow.one(CLUSTERS_PAGE, page=by_name)
    after = by_name | {"after": first["pageInfo"]["endCursor"]}
    second = await narrow.one(CLUSTERS_PAGE, page=after)
    assert (names(first), names(second), second["totalCount"]) == (["dev"], ["prod"], 2)

    search = {"clusterName": {"matchType": "array", "array": ["hidden", "prod"]}}
    assert names(await narrow.one(PODS_PAGE, search=search)) == ["prod-shop"]


async def test_nested_lists_the_summary_and_name_checks_keep_to_the_scope(callers):
    query = """{
      infra_listBYOKClusters { edges { node { pods(pagination: {first: 1}) { totalCount } } } }
      infra_fleetSummary { clusters { total } }
      infra_checkNameAvailability(resType: cluster, name: "hidden") { result }
    }"""
    for caller, pods, is_free in zip(callers, ([2, 2, 2], [2, 1]), (False, True), strict=True):
        clusters, summary, check = (await caller.call(query)).values()
        assert [each["node"]["pods"]["totalCount"] for each in clusters["edges"]] == pods
        assert (summary["clusters"]["total"], check["result"]) == (len(pods), is_free)


@pytest.mark.usefixtures("callers")
async def test_subscribers_to_one_topic_hear_only_of_their_own_scope(api, backend):
    def subscription(name):
        caller = Caller(CreatedOrUpdatedBy(user_id=name, user_name=name), api.account, Role.MEMBER)
        return aclosing(record_changes(backend, caller, RecordSelector(kind="Pod"), {"record"}))

    async def heard(changes, count):
        return [(await anext(changes)).get("name") for _ in range(count)]

    async with asyncio.timeout(60), subscription("wide") as wide, subscription(NARROW) as narrow:
        assert [await heard(each, 1) for each in (wide, narrow)] == [[None], [None]]
        await backend.store.records(PODS, api.account).delete({NAME: "hidden-web"})
        await seed(backend, api.account, "prod", pod("other"))
        await seed(backend, api.account, "prod", pod("cart", "shop"))

        assert await heard(wide, 3) == ["hidden-web", "other", "cart"]
        assert await heard(narrow, 1) == ["cart"]
