"""What subscribers are sent."""

import json

import pytest

from entities.clusters.cluster import CLUSTERS
from entities.mirror.kinds import PODS
from entities.records.type_names import graphql_name
from entities.registry import RecordKind
from resolvers.registry import build_schema
from resolvers.request.context import Context
from tests.support.api import plugins, releases
from tests.support.api.operations import CREATE_DOMAIN, create_cluster, domain_input
from tests.support.api.sample_records import NOWHERE
from tests.support.components.sockets import CHANGES, connected
from tests.support.seeding import pod, seed

MOVE = "mutation ($e: DomainEntryIn!) { infra_updateDomainEntry(domainEntry: $e) { id } }"
EVENTS = """subscription ($search: SearchEvents) {
  infra_newEvents(search: $search) { type event { action kind name actor { userName } } }
}"""


def change(type_, name, cluster=None):
    return {"type": type_, "name": name, "clusterName": cluster}


async def test_a_records_life_arrives_with_status_and_with_its_name_at_the_end(url, api, backend):
    query = """subscription { infra_recordChanges(kind: BYOKCluster) {
      type kind id name record { ... on BYOKCluster { kubernetesVersion stale } }
    } }"""
    stored = backend.store.records(CLUSTERS, api.account)
    async with connected(url, api) as client:
        changes = await client.subscribe(query)
        id_ = (await create_cluster(api, "prod"))["id"]
        named = {"kind": "BYOKCluster", "id": id_, "name": "prod"}
        record = {"kubernetesVersion": None, "stale": True}
        assert await client.next(changes) == {"type": "CREATED", "record": record} | named

        await stored.set({"_id": id_}, {"kubernetesVersion": "v1.34.0"})
        record["kubernetesVersion"] = "v1.34.0"
        assert await client.next(changes) == {"type": "UPDATED", "record": record} | named

        await stored.delete({"_id": id_})
        assert await client.next(changes) == {"type": "DELETED", "record": None} | named


async def test_only_the_chosen_records_of_the_own_account_arrive(url, api, operator, backend):
    stranger = await operator.new_account()
    for owner, name in ((api, "one"), (api, "two"), (stranger, "one")):
        await create_cluster(owner, name)
    await seed(backend, api.account, "one", pod("older"))
    async with connected(url, api) as client:
        in_one = await client.subscribe(CHANGES, kind="Pod", cluster="one")
        named = await client.subscribe(CHANGES, kind="Pod", name="web")

        await seed(backend, stranger.account, "one", pod("web"))
        await seed(backend, api.account, "two", pod("other"), pod("web"))
        await backend.store.records(PODS, stranger.account).delete({})
        await backend.store.records(PODS, api.account).delete({"metadata.name": "older"})

        assert await client.next(in_one) == change("DELETED", "older", "one")
        assert await client.next(named) == change("CREATED", "web", "two")


async def test_a_domain_that_moves_is_announced_in_both_clusters(url, api):
    await create_cluster(api, "one")
    await create_cluster(api, "two")
    await api.call(CREATE_DOMAIN, entry=domain_input("a.example.com", "one"))
    async with connected(url, api) as client:
        old = await client.subscribe(CHANGES, kind="DomainEntry", cluster="one")
        new = await client.subscribe(
            CHANGES, kind="DomainEntry", cluster="two", name="A.example.com."
        )
        await api.call(MOVE, e=domain_input("a.example.com", "two"))
        moved = change("UPDATED", "a.example.com", "two")
        assert (await client.next(old), await client.next(new)) == (moved, moved)

        await api.call('mutation { infra_deleteDomainEntry(domainName: "a.example.com") }')
        await api.call(CREATE_DOMAIN, entry=domain_input("b.example.com", "one"))
        assert await client.next(new) == change("DELETED", "a.example.com", "two")
        assert await client.next(old) == change("CREATED", "b.example.com", "one")


async def test_each_role_is_sent_what_its_queries_show(url, api):
    await create_cluster(api, releases.CLUSTER)
    viewer, secret = await api.with_role("viewer"), {"PASSWORD": "marker-secret"}
    query = (
        "subscription {{ infra_recordChanges(kind: {0}) {{ type record {{ ... on {0} {1} }} }} }}"
    )
    queries = (
        query.format("HelmRelease", releases.FIELDS),
        query.format("ClusterPlugin", plugins.PLUGIN),
    )
    async with connected(url, api) as of_admin, connected(url, viewer) as of_viewer:
        ids = [[await each.subscribe(it) for it in queries] for each in (of_admin, of_viewer)]
        release = releases.release_input("web", chartRepoURL=NOWHERE, chartName="a", values=secret)
        await api.call(releases.CREATE, cluster=releases.CLUSTER, release=release)
        await api.call(plugins.CREATE, p=plugins.plugin_input(install=plugins.pod(**secret)))

        for caller, client, own in zip((api, viewer), (of_admin, of_viewer), ids, strict=True):
            sent = [(await client.next(each))["record"] for each in own]
            got = await caller.one(releases.GET, cluster=releases.CLUSTER, name="web")
            assert sent == [got, await caller.one(plugins.GET)]
            assert ["marker-secret" in json.dumps(each) for each in sent] == [caller is api] * 2


async def test_new_events_are_filtered_and_those_of_tokens_are_for_admins(url, api):
    viewer = await api.with_role("viewer")
    only_two = {"name": {"matchType": "regex", "regex": "^TW"}}
    async with connected(url, api) as of_admin, connected(url, viewer) as of_viewer:
        everything, visible = await of_admin.subscribe(EVENTS), await of_viewer.subscribe(EVENTS)
        filtered = await of_viewer.subscribe(EVENTS, search=only_two)
        await api.with_role("member")
        await create_cluster(api, "one")
        await create_cluster(api, "two")

        assert (await of_admin.next(everything))["event"]["kind"] == "Token"
        assert (await of_viewer.next(visible))["event"]["kind"] != "Token"
        event = {"action": "create", "kind": "Cluster", "actor": {"userName": "a-admin"}}
        assert await of_viewer.next(filtered) == {
            "type": "CREATED",
            "event": event | {"name": "two"},
        }


@pytest.mark.parametrize(
    ("query", "variables", "path"),
    [
        (CHANGES, {"kind": "ClusterPlugin", "cluster": "one"}, "clusterName"),
        (CHANGES, {"kind": "Cluster", "cluster": "one", "name": "two"}, "clusterName"),
        (CHANGES, {"kind": "DomainEntry", "name": "no host"}, "name"),
        (CHANGES, {"kind": "Teapot"}, "kind"),
        (EVENTS, {"search": {"name": {"matchType": "regex", "regex": "("}}}, "search.name.regex"),
    ],
)
async def test_a_subscription_that_cannot_match_is_refused(url, api, query, variables, path):
    async with connected(url, api) as client:
        (error,) = await client.refusal(query, **variables)
    assert [each["path"] for each in error["extensions"]["violations"]] == [path]


def test_every_kind_is_named_as_its_type():
    union = build_schema()._schema.type_map["AnyRecord"]
    assert [each.name for each in union.types] == list(map(graphql_name, RecordKind))


@pytest.mark.parametrize("field", build_schema()._schema.subscription_type.fields)
async def test_no_subscription_starts_without_a_caller(backend, field):
    arguments = {
        "infra_recordChanges": "(kind: Cluster)",
        "infra_podLogs": '(clusterName: "a", namespace: "a", name: "a")',
    }
    query = f"subscription {{ {field}{arguments.get(field, '')} {{ __typename }} }}"
    results = await build_schema().subscribe(query, context_value=Context(backend, None))
    (result,) = [each async for each in results]
    assert [each.original_error.code for each in result.errors] == ["UNAUTHENTICATED"]
