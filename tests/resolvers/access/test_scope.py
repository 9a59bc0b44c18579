"""What grants show: of whole clusters and namespaces together, and as they change."""

import asyncio
import json
from functools import reduce

import pytest

from app.http.sockets.protocol import CloseCode
from entities.access.reach import CAUSE_WITHHELD, Reach
from entities.base import value_at
from entities.clusters.cluster import CLUSTERS, SearchCluster
from entities.clusters.shown_to_guests import cluster_for_guest
from entities.events.event import AUDIT
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.kubernetes.masking import Masking
from entities.mirror.kinds import PODS
from entities.records.kind import NAME
from entities.records.record import MASK
from entities.records.search import Matches
from services.installation.formats import MIGRATIONS
from services.installation.migrations.inputs import MigrationInputs
from tests.support.api import grants, hosted_clusters, releases
from tests.support.api.events import StandIn, timeline
from tests.support.api.operations import (
    CREATE_DOMAIN,
    CREATE_SECRET,
    DELETE_WITH_CONTENTS,
    create_cluster,
    domain_input,
    secret_input,
)
from tests.support.api.sample_records import NOWHERE
from tests.support.api.waits import WAIT, until_waiting
from tests.support.components.sockets import CHANGES, connected, listening
from tests.support.seeding import pod, seed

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
RELEASE = """mutation ($release: HelmReleaseIn!) {
  infra_createHelmRelease(clusterName: "prod", release: $release) { id }
}"""
MOVE_DOMAIN = CREATE_DOMAIN.replace("infra_create", "infra_update")
AROUND_CI = """{
  infra_getCluster(name: "ci") {
    manifest spec { hosted { hostCluster } } syncStatus { error }
    status { checks reason message { RawMessage } }
  }
  infra_listClusters { edges { node { spec { hosted { hostCluster } } } } }
  infra_listEvents(pagination: {}) { edges { node { name message changes { before after } } } }
  infra_fleetSummary { unhealthy { items { reason } } }
  infra_wait(kind: Cluster, name: "ci", timeoutSeconds: 0) { message }
  infra_listGlobalVPNs { totalCount }
  infra_listProviderSecrets { totalCount }
}"""


@pytest.fixture(scope="module")
async def url(backend):
    async with listening(backend) as it:
        yield it


@pytest.fixture
async def callers(api, backend):
    """Two guests, so that only their grants tell them apart. The second changes the cluster `dev`,
    and reads the namespace `shop` of `prod`."""
    for name in ("dev", "hidden", "prod"):
        await create_cluster(api, name)
        await seed(backend, api.account, name, pod(f"{name}-web"), pod(f"{name}-shop", "shop"))
    narrow = await grants.guest_with(api, clusterNames=["dev"])
    in_prod = {"clusterNames": ["prod"], "namespaces": ["shop"], "role": "viewer"}
    await grants.create_grant(api, "shop", subjects=[narrow.name], **in_prod)
    return await grants.guest_with(api, clusterSelector="*"), narrow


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
    assert (await wide.one(query))["totalCount"] > (await narrow.one(query))["totalCount"] == 1
    events = backend.store.records(AUDIT, api.account)
    assert await events.set({"clusterName": "hidden"}, {"clusterName": "dev"})
    assert (await narrow.one(query))["totalCount"] == 2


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


async def test_subscribers_to_one_topic_hear_only_of_what_they_hold(api, backend, callers, url):
    async def heard(client, id_, count):
        return [(await client.next(id_))["name"] for _ in range(count)]

    async with connected(url, callers[0]) as wide, connected(url, callers[1]) as narrow:
        first, second = [await each.subscribe(CHANGES, kind="Pod") for each in (wide, narrow)]
        await backend.store.records(PODS, api.account).delete({NAME: "hidden-web"})
        await seed(backend, api.account, "prod", pod("other"))
        await seed(backend, api.account, "prod", pod("cart", "shop"))

        assert await heard(wide, first, 3) == ["hidden-web", "other", "cart"]
        assert await heard(narrow, second, 1) == ["cart"]


async def test_a_change_of_grants_ends_subscriptions_and_waits_so_that_clients_ask_again(
    api, backend, callers, url, timing
):
    timing(revocation_poll=0.05)
    _, narrow = callers
    wanted = {"kind": "Pod", "name": "prod-shop", "cluster": "prod"}
    waiting = asyncio.ensure_future(narrow.refusal(WAIT, **wanted))
    await until_waiting(backend, api)
    async with connected(url, narrow) as client:
        await client.subscribe(CHANGES, kind="Pod")
        await grants.delete_grant(api, "shop")
        assert (await client.closing())[0] == CloseCode.TRY_AGAIN

    assert (await waiting)["retryable"]
    assert (await narrow.refusal(WAIT, **wanted))["code"] == "NOT_FOUND"


async def test_events_follow_the_namespace_and_one_without_needs_the_whole_cluster(
    api, backend, callers
):
    wide, narrow = callers
    for name, namespace in (("cart", "shop"), ("older", "shop"), ("blog", "blog")):
        release = releases.release_input(name, namespace, chartRepoURL=NOWHERE, chartName=name)
        await api.call(RELEASE, release=release)
    events = backend.store.records(AUDIT, api.account)
    assert await events.set({"displayName": "older"}, {"namespace": None})

    for guest, expected in ((wide, ["prod", "cart", "older", "blog"]), (narrow, ["cart"])):
        assert [each["name"] for each in await timeline(guest, clusterName="prod")] == expected


async def test_only_admins_read_the_events_of_grants(api, callers):
    others = [await api.with_role(role) for role in ("viewer", "member")]
    assert len(await timeline(api, kind="Grant")) == 3
    for caller in (*callers, *others):
        assert await timeline(caller, kind="Grant") == []


async def test_a_whole_cluster_comes_without_other_clusters_names_or_the_accounts_records(
    api, backend
):
    await create_cluster(api, "far-away")
    hosted = hosted_clusters.hosted_input("ci", hosted={"hostCluster": "far-away"})
    await api.call(hosted_clusters.CREATE, c=hosted)
    reason = "Host cluster 'far-away': cannot connect to https://far-away.example.com:6443"
    reconciler = StandIn(backend, api.account, HOSTED_CLUSTERS, "ci")
    await reconciler.report("failed", reason, "DNS")
    await api.call(CREATE_DOMAIN, entry=domain_input("ci.example.com", "far-away"))
    await api.call(MOVE_DOMAIN, entry=domain_input("ci.example.com", "ci"))
    await api.call(CREATE_SECRET, secret=secret_input("far-away"))
    guest = await grants.guest_with(api, clusterNames=["ci"])
    of_both = await grants.guest_with(api, clusterSelector="*", role="viewer")

    shown = await guest.call(AROUND_CI)
    assert "far-away" not in json.dumps(shown)
    assert shown["infra_getCluster"]["spec"]["hosted"]["hostCluster"] == MASK
    assert shown["infra_listGlobalVPNs"] == shown["infra_listProviderSecrets"] == {"totalCount": 0}
    for part in ("infra_getCluster", "infra_listEvents", "infra_fleetSummary", "infra_wait"):
        assert f"Host cluster '{MASK}': {CAUSE_WITHHELD}" in json.dumps(shown[part])
        assert reason in json.dumps((await of_both.call(AROUND_CI))[part])

    in_host = {"clusterNames": ["far-away"], "namespaces": ["shop"], "role": "viewer"}
    await grants.create_grant(api, "in-host", subjects=[guest.name], **in_host)
    shown = json.dumps(await guest.call(AROUND_CI))
    assert f"Host cluster 'far-away': {CAUSE_WITHHELD}" in shown
    assert "6443" not in shown

    its_own = "The database cluster 'orders' is not ready."
    await reconciler.report("failed", its_own, "TLS")
    assert its_own in json.dumps((await guest.call(AROUND_CI))["infra_getCluster"])


async def test_a_guest_sees_no_event_of_an_earlier_cluster_of_the_same_name(api, backend):
    for release in ("earlier", "later"):
        await api.call(DELETE_WITH_CONTENTS, name="prod")
        await create_cluster(api, "prod")
        wanted = releases.release_input(release, "shop", chartRepoURL=NOWHERE, chartName="web")
        await api.call(RELEASE, release=wanted)
    whole = await grants.guest_with(api, clusterNames=["prod"])
    in_shop = await grants.guest_with(api, clusterNames=["prod"], namespaces=["shop"])

    async def check():
        callers = (whole, in_shop, await api.with_role("viewer"))
        seen = [[it["name"] for it in await timeline(each, clusterName="prod")] for each in callers]
        assert seen[:2] == [["prod", "later"], ["later"]]
        assert "earlier" in seen[2]

    await check()
    as_in_0_1_0 = {"$unset": {"ofRemovedCluster": True}}
    await backend.store.collection(AUDIT).update_many({"accountName": api.account}, as_in_0_1_0)
    await MIGRATIONS[2](backend.store, MigrationInputs(backend.keys, Masking()))
    await check()


def test_a_namespaces_holder_can_filter_clusters_only_by_what_it_is_shown():
    fields = SearchCluster.model_fields.values()
    paths = {it.path for field in fields for it in field.metadata if isinstance(it, Matches)}
    for path in {*paths, *CLUSTERS.orders.values()} - {None, "spec.region"}:
        cluster = reduce(lambda inner, key: {key: inner}, reversed(path.split(".")), "value")
        assert value_at(cluster_for_guest(cluster, Reach.of(())), path) == "value"
