from dataclasses import replace
from datetime import timedelta

import pytest

from adapters.mongo.reconciling.leases import Leases
from entities.access.accounts import ACCOUNTS
from entities.base import now
from entities.built_clusters.cluster import MANAGED_CLUSTERS, ClusterPhase
from entities.clusters.cluster import CLUSTERS
from entities.events.event import AUDIT
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.releases.release import RELEASES
from services.access import tokens
from services.reconcilers.events.reconcile import account_reconciler
from services.reconcilers.runtime.job import Job, Superseded
from services.reconcilers.supervisor import reconcilers
from tests.support.api import kubeconfigs, managed_clusters, plugins, releases
from tests.support.api import operations as ops
from tests.support.api.events import EVENTS, StandIn, search_for, timeline
from tests.support.api.in_process import Api, client_of
from tests.support.seeding import dump

UPDATE = """mutation ($name: String, $labels: Map, $annotations: Map) {
  infra_updateBYOKCluster(
    clusterName: "home", displayName: $name, labels: $labels, annotations: $annotations
  ) { id }
}"""
CHART = {"chartRepoURL": "https://127.0.0.1:1", "chartName": "web"}


@pytest.fixture
async def home(api):
    return await ops.create_cluster(api, "home", labels={"env": "dev"})


async def put_release(api, operation, **spec):
    await api.call(operation, cluster="home", release=releases.release_input("web", **spec))


def changes(event):
    return {
        c["path"]: "hidden" if c["redacted"] else (c["before"], c["after"])
        for c in event["changes"]
    }


async def reported(api, **filters):
    return [(e["action"], e["check"]) for e in await timeline(api, actor="system", **filters)]


async def test_an_update_says_who_changed_which_values_and_a_repeat_says_nothing(api, home):
    member = await api.with_role("member")
    for _ in range(2):
        await member.call(UPDATE, name="Home", labels={"env": "prod", "example.com/tier": "1"})

    _, update = await timeline(api, recordId=home["id"])

    assert (update["kind"], update["name"], update["recordVersion"]) == ("Cluster", "home", 2)
    assert (update["action"], update["actor"]["userId"]) == ("update", "a-member")
    assert changes(update) == {
        "displayName": ("home", "Home"),
        "metadata.labels.env": ("dev", "prod"),
        "metadata.labels.example.com/tier": (None, "1"),
    }


async def test_secrets_are_only_said_to_have_changed(api, backend, home):
    await put_release(api, releases.CREATE, **CHART, chartVersion="1.0.0", values={"a": "marker"})
    spec = {"chartVersion": "2.0.0", "values": {"marker": 2}, "preInstall": "echo marker"}
    await put_release(api, releases.UPDATE, **spec)
    await api.call(
        plugins.CREATE, p=plugins.plugin_input(install=plugins.pod(), targets={"selector": ""})
    )
    await api.call(plugins.UPDATE, p=plugins.change(install=plugins.pod(TOKEN="marker")))

    release, plugin = await timeline(await api.with_role("viewer"), action="update")

    assert changes(release) == {
        "sealed": "hidden",
        "spec.chartVersion": ("1.0.0", "2.0.0"),
        "spec.preInstall": "hidden",
    }
    assert changes(plugin)["spec.install.containers.0.env.0.value"] == "hidden"
    assert "marker" not in repr((await dump(backend, api.account))["audit"])


async def test_an_entry_is_bounded_however_large_the_change(api, home):
    await api.call(UPDATE, annotations={f"k{n}": "x" * 1000 for n in range(130)})
    (update,) = await timeline(api, action="update")
    assert (len(update["changes"]), update["omittedChanges"]) == (100, 30)
    assert {each["after"] for each in update["changes"]} == {"x" * 499 + "…"}


async def test_the_events_of_a_token_reach_those_who_can_list_it(operator, api, backend):
    viewer, member = await api.with_role("viewer"), await api.with_role("member")
    wanted = tokens.TokenIn(name="root", role="admin", account_name=api.account)
    await tokens.create_token(backend.store, tokens.LOCAL_OPERATOR, wanted, operator=True)

    async def seen(caller):
        page = await caller.one(EVENTS, search=search_for(kind="Token"))
        assert page["totalCount"] == len(page["edges"])
        return {edge["node"]["name"] for edge in page["edges"]}

    assert await seen(viewer) == await seen(member) == set()
    assert await seen(api) == {"a-admin", "a-viewer", "a-member"}
    assert await seen(Api(api.http, operator.token, api.account)) == await seen(api) | {"root"}


async def test_filters_and_pages_run_from_the_newest_and_outlive_the_records(api, home):
    await ops.create_cluster(api, "away")
    await api.call(ops.CREATE_DOMAIN, entry=ops.domain_input("a.test", "home"))
    await api.call(ops.DELETE_CLUSTER, name="home")
    everything = await timeline(api)

    async def names(**filters):
        return [each["name"] for each in await timeline(api, actor="a-admin", **filters)]

    assert await names(clusterName="home", action="create") == ["home", "a.test"]
    assert await names(kind="BYOKCluster", name="home") == ["home", "home"]
    assert await names(kind="DomainEntry", actorName="a-admin") == ["a.test"]
    middle = everything[len(everything) // 2]["time"]
    earlier, later = await timeline(api, until=middle), await timeline(api, since=middle)
    assert (earlier + later, later[0]["time"]) == (everything, middle)
    for wrong in ("2030-01-01T00:00:00", "0001-01-01T00:00:00+05:00", "yesterday"):
        assert (await api.refusal(EVENTS, search={"until": wrong}))["paths"] == ["search.until"]

    first = await api.one(EVENTS, page={"first": 2})
    rest = await api.nodes(EVENTS, page={"after": first["pageInfo"]["endCursor"]})
    assert [edge["node"] for edge in first["edges"]] + rest == everything[::-1]


async def test_each_record_links_to_its_own_events(api, home):
    await ops.create_cluster(api, "away")
    await api.call(UPDATE, name="Home")
    found = await api.nodes("""{ infra_listBYOKClusters { edges { node {
      events { edges { node { action } } }
    } } } }""")
    actions = [[edge["node"]["action"] for edge in each["events"]["edges"]] for each in found]
    assert actions == [["update", "create"], ["create"]]


async def test_a_reconciler_reports_outcomes_and_not_its_retries_or_heartbeats(api, backend, home):
    reconciler = StandIn(backend, api.account, CLUSTERS, "home")
    for attempt in range(3):
        await reconciler.report("running")
        await reconciler.report("failed", f"Attempt {attempt} failed.", "DNS")
    await reconciler.report("passed")
    heartbeat = await reconciler.job()
    heartbeat.record.last_online_at = now()
    await heartbeat.publish()
    await api.call(UPDATE, name="Home")
    await reconciler.report("running")
    await reconciler.report("passed")
    await reconciler.report("failed", "Gone.", "TLS")

    assert await reported(api, kind="Cluster", clusterName="home") == [
        ("check_failed", "reach"),
        ("check_passed", "reach"),
        ("ready", None),
        ("ready", None),
        ("check_failed", "reach"),
        ("not_ready", None),
    ]
    failures = await timeline(api, action="check_failed")
    assert [(e["message"], e["reason"], e["recordVersion"]) for e in failures] == [
        ("Attempt 0 failed.", "DNS", 1),
        ("Gone.", "TLS", 2),
    ]


async def test_a_report_that_is_not_stored_leaves_no_event(api, backend, home):
    job = await StandIn(backend, api.account, CLUSTERS, "home").job()
    await api.call(UPDATE, name="Home")
    job.record.status.is_ready, job.record.status.last_ready_generation = True, 1
    with pytest.raises(Superseded):
        await job.publish()
    assert await reported(api, name="home") == []


async def test_phases_and_removal_are_reported(api, backend, gcp, home):
    await managed_clusters.add_gcp_secret(api, gcp)
    await api.call(managed_clusters.CREATE, c=managed_clusters.managed_input())
    job = await StandIn(backend, api.account, MANAGED_CLUSTERS, "shop").job()
    for phase in (ClusterPhase.PROVISIONING, ClusterPhase.FAILED):
        job.record.status.enter(phase, "No quota.")
        await job.publish()
    await put_release(api, releases.CREATE, **CHART)
    release = await StandIn(backend, api.account, RELEASES, "web").job()
    for _ in range(2):
        await release.forget()

    _, failed = await timeline(api, action="phase_changed")
    assert changes(failed) == {"status.phase": ("Provisioning", "Failed")}
    assert (failed["clusterName"], failed["message"]) == ("shop", "No quota.")
    assert await reported(api, kind="HelmRelease", clusterName="home") == [("removed", None)]


async def test_the_sweep_removes_expired_kubeconfigs_and_no_others(api, backend):
    await kubeconfigs.attach(api, "prod")
    live, expired = [await kubeconfigs.issue(api, "prod") for _ in range(2)]
    stored = backend.store.records(KUBECONFIGS, api.account)
    await stored.set({"_id": expired["id"]}, {"expiresAt": now() - timedelta(seconds=1)})
    account = await backend.store.records(ACCOUNTS, api.account).get({})
    job = Job(ACCOUNTS, account, await Leases(backend.store).acquire(account.id))

    await account_reconciler(backend).reconcile(job)
    assert [each.id for each in await stored.all({})] == [live["id"]]


async def test_a_shorter_retention_hides_old_events_at_once_and_then_removes_them(api, backend):
    stored = backend.store.records(AUDIT, api.account)
    await stored.set({"subjectKind": "Account"}, {"creationTime": now() - timedelta(days=10)})
    account = await backend.store.records(ACCOUNTS, api.account).get({})
    job = Job(ACCOUNTS, account, await Leases(backend.store).acquire(account.id))
    shorter = replace(backend, event_retention=timedelta(days=7))

    await account_reconciler(backend).reconcile(job)
    assert [each["kind"] for each in await timeline(api)] == ["Account", "Token"]
    async with client_of(shorter) as http:
        assert [each["kind"] for each in await timeline(Api(http, api.token))] == ["Token"]
    (sweeper,) = (each for each in reconcilers(shorter) if each.kind is ACCOUNTS)
    await sweeper.reconcile(job)
    assert [each.subject_kind for each in await stored.all({})] == ["Token"]
