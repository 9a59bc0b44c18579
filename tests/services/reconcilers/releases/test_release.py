"""Releases against a real API server, held against what `helm` and `kubectl` say."""

import asyncio
import json

import pytest

from adapters.mongo.reconciling.leases import LEASES, lease_key
from adapters.system.tasks import stop
from entities.clusters.cluster import CLUSTERS
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.releases.release import RELEASES
from tests.support.api.in_process import OPERATOR_TOKEN, Api
from tests.support.api.operations import attach, create_cluster, detach_all, is_synced
from tests.support.api.releases import (
    CLUSTER,
    DIFF,
    NEVER_READY,
    ROLLBACK,
    App,
    app_chart,
    check,
    has_failed,
)
from tests.support.components.canned_http import Answer, serving
from tests.support.reconciler_runs import then_reconciled
from tests.support.seeding import dump
from tests.support.waiting import calls_to, eventually

pytestmark = pytest.mark.slow

PASSWORD = {"password": "marker-secret"}
RECONNECT = f"""mutation ($kubeconfig: String!, $confirm: Boolean) {{ infra_updateBYOKCluster(
  clusterName: "{CLUSTER}", kubeconfig: $kubeconfig, confirmDifferentCluster: $confirm
) {{ id }} }}"""


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return App(live_api, control_plane, chart_repo)


def history(release):
    return [(each["revision"], each["status"]) for each in release["history"]]


def hook_job(event):
    container = {"name": "main", "image": NEVER_READY["pod"]["image"]}
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "migrate", "annotations": {"helm.sh/hook": event}},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    }
    return json.dumps(job, indent=1)


async def cut_off(app, backend):
    """The API would refuse credentials that do not work in place of ones that do."""
    clusters = backend.store.records(CLUSTERS, app.api.account)
    cluster = await clusters.get({})
    closed = app.cluster.kubeconfig.replace(app.cluster.url, "https://127.0.0.1:1")
    sealed = backend.keys.seal(cluster, parse_kubeconfig(closed, None)).document()
    await clusters.set({}, {"sealed": sealed, "recordVersion": cluster.record_version + 1})


async def until_helm_waits(app, revision):
    await app.when(lambda release: check(release, "deploy").get("state") == "under-reconcilation")
    await app.kubectl("wait", "--for=create", f"deployment/{app.name}", "--timeout=120s")
    assert (await app.helm_history())[-1][0] == revision


async def test_install_upgrade_and_uninstall_agree_with_helm(app):
    installed = await app.install(chartVersion="^1", values=PASSWORD)
    status = installed["status"]
    assert (status["isReady"], status["releaseStatus"]) == (True, "deployed")
    assert status["releaseNotes"] == "The password is marker-secret."
    assert {each["kind"] for each in status["resources"]} == {"ConfigMap", "Secret"}

    app.publish("1.1.0")
    renamed = await app.upgrade(display_name="Web", timeoutSeconds=60)
    assert history(renamed) == await app.helm_history() == [(1, "deployed")]

    upgraded = await app.upgrade(values={"greeting": "hi"})
    assert upgraded["status"]["resolvedVersion"] == "1.0.0"
    assert history(upgraded) == await app.helm_history() == [(1, "superseded"), (2, "deployed")]
    assert (await app.data())["greeting"] == "hi"
    assert (await app.upgrade(chartVersion=">=1"))["history"][-1]["chartVersion"] == "1.1.0"

    await app.delete()
    await app.gone()
    assert not await app.helm_releases()
    assert not await app.kubectl("get", "secrets", "--output=name")


AWKWARD = {"a.b": None, "big": 2**63 - 1, "texts": ["1.10", "on", "0755", "1e3", "n", "22:22"]}


@pytest.mark.parametrize(
    ("spec", "file"),
    [
        ({"values": {"extra": AWKWARD}}, json.dumps({"extra": AWKWARD})),
        ({"valuesYaml": (text := "extra: {a: 1.10, b: on, c: 0755, d: 22:22, e: ~}\n")}, text),
    ],
    ids=["values", "valuesYaml"],
)
async def test_the_chart_sees_what_helm_would_give_it(app, tmp_path, spec, file):
    installed = await app.install(**spec)
    assert spec.items() <= installed["spec"].items()
    ours = await app.data()
    (tmp_path / "values.yaml").write_text(file)
    app.name = "by-hand"
    await app.helm_by_hand(f"--values={tmp_path / 'values.yaml'}")
    assert ours == await app.data()


async def test_private_repositories_and_registries_take_the_sealed_login(
    app, chart_repo, oci_registry
):
    await app.create(chartRepoURL=chart_repo.private_url)
    assert check(await app.when(has_failed), "chart")["reason"] == "CHART"
    await app.upgrade(
        repoCredentials={"username": chart_repo.username, "password": chart_repo.password}
    )

    await oci_registry.publish(app_chart(app.chart, "2.0.0"))
    login = {"username": oci_registry.username, "password": oci_registry.password}
    moved = await app.upgrade(
        chartRepoURL=oci_registry.url, repoCaPem=oci_registry.ca_pem, repoCredentials=login
    )
    assert moved["status"]["resolvedVersion"] == "2.0.0"

    await app.api.call(ROLLBACK, **app.key)
    spec = (await app.when(is_synced))["spec"]
    assert (spec["chartRepoURL"], spec["repoCredentials"]) == (chart_repo.private_url, None)


async def test_helms_message_reaches_members_alone(app, live_backend):
    await app.install(values=PASSWORD)
    await app.update(values=PASSWORD | {"refuse": True})
    failed = await app.when(has_failed)
    seen = await app.get(await app.api.with_role("viewer"))

    assert "refused marker-secret" in check(failed, "deploy")["error"]
    assert "Helm could not upgrade" in check(seen, "deploy")["error"]
    assert seen["syncStatus"]["error"] == seen["status"]["message"]["RawMessage"]
    assert (failed["history"][0]["description"], seen["history"][0]["description"]) == (
        "Install complete",
        "",
    )
    assert "marker-secret" not in json.dumps(seen)
    assert "marker-secret" not in repr(await dump(live_backend, app.api.account))


async def test_a_failed_upgrade_is_rolled_back_and_tried_again_only_on_an_update(app):
    await app.install(rollbackOnFailure=True, driftIntervalSeconds=1)
    await app.update(values=NEVER_READY | {"greeting": "new"}, timeoutSeconds=3)
    failed = await app.when(has_failed)

    assert check(failed, "deploy")["reason"] == "ROLLED_BACK"
    assert "Unschedulable" in check(failed, "deploy")["error"]
    assert (failed["status"]["isReady"], failed["status"]["releaseStatus"]) == (False, "deployed")
    assert (await app.data())["greeting"] == "hello"

    # This wakes the release's reconciler, which must leave it as it is.
    async with then_reconciled(failed["id"]):
        await app.api.call(RECONNECT, kubeconfig=app.cluster.kubeconfig, confirm=True)
    assert history(failed) == await app.helm_history()
    assert history(failed)[1:] == [(2, "failed"), (3, "deployed")]

    assert (await app.update())["syncStatus"]["state"] == "IN_QUEUE"
    assert (await app.when(has_failed))["status"]["revision"] == 5


async def test_a_repository_that_is_down_is_tried_again(app, chart_repo):
    answers = [lambda _: Answer(503)]
    with serving(lambda request: answers[-1](request)) as url:
        await app.create(chartRepoURL=f"{url}/public")
        assert check(await app.when(has_failed), "chart")["error"]
        answers.append(chart_repo.respond)
        assert (await app.when(is_synced))["recordVersion"] == 1


async def test_a_newer_change_and_a_delete_win_over_an_upgrade_in_flight(app):
    await app.create(values=NEVER_READY, wait=True, timeoutSeconds=3600)
    await until_helm_waits(app, 1)
    await app.upgrade(values={"greeting": "newer"})
    assert (await app.data())["greeting"] == "newer"

    await app.update(values=NEVER_READY)
    await until_helm_waits(app, 3)
    await app.delete()
    await app.gone()
    assert not await app.helm_releases()


async def test_a_rename_leaves_an_install_in_flight_alone(app, live_backend, monkeypatch):
    await app.create(values=NEVER_READY, wait=True, timeoutSeconds=3600)
    await until_helm_waits(app, 1)
    renamed = await app.update(display_name="Web")
    # The run polls for a newer rollout. After these polls, it has seen the rename.
    releases = live_backend.store.records(RELEASES, app.api.account)
    reads = calls_to(monkeypatch, type(releases), "documents")
    await eventually(lambda: sum(renamed["id"] in repr(each[1:]) for each in reads) > 3)
    await app.kubectl("scale", f"deployment/{app.name}", "--replicas=0")
    assert history(await app.when(is_synced)) == [(1, "deployed")]


async def test_a_rename_does_not_repeat_an_install_in_flight_that_then_fails(app):
    app.publish("2.0.0", {"job.yaml": hook_job("pre-install")})
    await app.create(timeoutSeconds=3600)
    await app.kubectl("wait", "--for=create", "job/migrate", "--timeout=120s")
    await app.update(display_name="Web")
    await app.kubectl("patch", "job/migrate", '--patch={"spec": {"activeDeadlineSeconds": 1}}')
    failed = await app.when(has_failed)
    assert (failed["displayName"], check(failed, "deploy")["reason"]) == ("Web", "HELM")
    assert "migrate" in check(failed, "deploy")["error"]
    assert history(failed) == await app.helm_history() == [(1, "failed")]


@pytest.mark.parametrize(
    ("event", "step"), [("pre-install", "deploy"), ("pre-delete", "uninstall")]
)
async def test_the_pods_of_a_charts_own_failing_hook_are_explained(app, event, step):
    app.publish("2.0.0", {"job.yaml": hook_job(event)})
    await app.create(timeoutSeconds=5)
    if step == "uninstall":
        await app.when(is_synced)
        await app.delete()
    error = check(await app.when(has_failed), step)["error"]
    assert f"Job {app.namespace}/migrate:" in error
    assert "Unschedulable" in error


async def test_a_rollback_takes_the_revisions_chart_and_values_and_lasts(app):
    await app.install(valuesYaml="greeting: first", correctDrift=True, driftIntervalSeconds=1)
    assert (await app.api.refusal(ROLLBACK, **app.key))["code"] == "CONFLICT"
    app.publish("2.0.0")
    await app.upgrade(chartVersion="2.0.0", values={"greeting": "second"})
    assert (await app.api.refusal(ROLLBACK, **app.key, revision=9))["paths"] == ["revision"]

    spec = (await app.api.one(ROLLBACK, **app.key, revision=1))["spec"]
    assert (spec["chartVersion"], spec["valuesYaml"]) == ("1.0.0", "greeting: first")
    await app.when(is_synced)
    after = await app.upgrade(display_name="Web")
    assert (after["status"]["resolvedVersion"], after["status"]["drifted"]) == ("1.0.0", False)
    assert after["history"][-1]["description"] == "Rollback to 1"
    assert (await app.helm_history())[-1] == (3, "deployed")
    assert (await app.data())["greeting"] == "first"


async def test_a_diff_shows_the_change_hides_secrets_and_changes_nothing(app):
    async def diff(**spec):
        answer = await app.api.one(DIFF, cluster=CLUSTER, release=app.input(**spec))
        return {each["resource"]["kind"]: each for each in answer["changes"]}

    assert {each["change"] for each in (await diff()).values()} == {"ADDED"}
    await app.install(values=PASSWORD)
    app.publish("2.0.0")
    assert await diff() == {}

    changes = await diff(values={"greeting": "hi", "password": "marker-other"})
    assert "+  greeting: hi" in changes["ConfigMap"]["diff"]
    assert changes["Secret"]["change"] == "CHANGED"
    assert "marker" not in json.dumps(changes)
    broken = app.input(values={"refuse": True})
    assert (await app.api.refusal(DIFF, cluster=CLUSTER, release=broken))["code"] == "BAD_INPUT"
    assert await app.helm_history() == [(1, "deployed")]


async def test_drift_is_reported_and_corrected_on_request(app):
    await app.install(driftIntervalSeconds=1)
    await app.kubectl("patch", "configmap", app.name, '--patch={"data": {"greeting": "edited"}}')
    await app.kubectl("delete", "secret", app.name)
    drifted = await app.when(lambda release: len(release["status"]["driftedResources"]) == 2)
    assert (drifted["status"]["drifted"], drifted["status"]["isReady"]) == (True, False)
    assert "ConfigMap web: data.greeting" in check(drifted, "drift")["message"]
    assert (await app.data())["greeting"] == "edited"

    corrected = await app.upgrade(correctDrift=True)
    assert not corrected["status"]["drifted"]
    assert corrected["status"]["lastDriftCorrection"]
    assert (await app.data())["greeting"] == "hello"
    assert await app.helm_history() == [(1, "deployed")]


async def test_helm_commands_behind_the_servers_back_are_drift(app):
    await app.install(driftIntervalSeconds=1)
    await app.helm_by_hand("--set=greeting=manual")
    await app.when(lambda release: "Revision 2 is deployed" in check(release, "drift")["message"])
    assert history(await app.upgrade(correctDrift=True))[-1] == (3, "deployed")
    assert (await app.data())["greeting"] == "hello"

    await app.upgrade(correctDrift=False)
    await app.helm("uninstall", app.name)
    missing = await app.when(lambda release: "uninstalled" in check(release, "deploy")["error"])
    assert not missing["status"]["isReady"]
    assert history(await app.upgrade()) == [(1, "deployed")]


async def test_a_revision_that_a_killed_helm_left_pending_is_ended(app):
    await app.install(driftIntervalSeconds=1)
    pod = f"--set-json=pod={json.dumps(NEVER_READY['pod'])}"
    by_hand = asyncio.ensure_future(app.helm_by_hand(pod, "--wait", "--timeout=1h"))
    try:
        await app.when(lambda release: release["status"]["releaseStatus"] == "pending-upgrade")
    finally:
        await stop(by_hand)
    await app.update(timeoutSeconds=5, correctDrift=True)
    await app.when(lambda release: history(release)[1:] == [(2, "failed"), (3, "deployed")])


async def test_somebody_elses_release_is_touched_only_once_adopted(app):
    await app.helm_by_hand("--set=greeting=theirs,password=marker-secret")
    await app.create()
    refused = await app.when(has_failed)
    assert check(refused, "deploy")["reason"] == "NOT_OWNED"
    assert "adopt: true" in refused["syncStatus"]["error"]
    assert "marker-secret" not in json.dumps(refused)
    assert (await app.api.refusal(DIFF, cluster=CLUSTER, release=app.input()))["code"] == "CONFLICT"
    await app.delete()
    await app.gone()
    assert await app.helm_history() == [(1, "deployed")]

    await app.install(adopt=True)
    assert (await app.data())["greeting"] == "theirs"
    await app.delete()
    await app.gone()
    assert not await app.helm_releases()


async def test_two_records_never_fight_over_one_release(app, chart_repo):
    eager = {"adopt": True, "correctDrift": True, "driftIntervalSeconds": 1}
    await app.install(**eager)
    rival = App(await Api(app.api.http, OPERATOR_TOKEN).new_account(), app.cluster, chart_repo)
    rival.namespace = app.namespace
    try:
        await attach(rival.api, CLUSTER, app.cluster.kubeconfig)
        await rival.install(**eager)
        await app.when(lambda release: check(release, "deploy")["reason"] == "NOT_OWNED")
        await app.delete()
        await app.gone()
        assert await app.helm_history() == [(1, "superseded"), (2, "deployed")]
    finally:
        await detach_all(rival.api)


async def test_a_release_waits_for_its_clusters_credentials(
    live_api, live_backend, control_plane, chart_repo
):
    await create_cluster(live_api, CLUSTER)
    app, abandoned = (App(live_api, control_plane, chart_repo, name) for name in ("web", "old"))
    await app.create()
    await abandoned.create()
    await app.when(lambda each: "no credentials" in check(each, "connection").get("message", ""))
    await abandoned.delete()
    await abandoned.gone()
    key = {"_id": lease_key(RELEASES, (await app.get())["id"])}

    async def rests():
        return await live_backend.store.database[LEASES].find_one(key) is None

    await eventually(rests)

    await live_api.call(RECONNECT, kubeconfig=control_plane.kubeconfig)
    await app.when(is_synced)


async def test_a_delete_on_an_unreachable_cluster_says_so_and_offers_force(app, live_backend):
    await app.install()
    await cut_off(app, live_backend)
    await app.delete()
    stuck = await app.when(has_failed)
    assert "cannot be reached" in stuck["syncStatus"]["error"]
    assert "127.0.0.1" not in str(stuck["status"]) + stuck["syncStatus"]["error"]
    assert "force: true" in stuck["syncStatus"]["error"]
    await app.delete(force=True)
    await app.gone()
    assert await app.helm_releases() == [app.name]


async def test_an_outage_is_reported_and_its_end_makes_no_revision(app, live_backend):
    await app.install()
    await cut_off(app, live_backend)
    assert check(await app.when(has_failed), "connection")["reason"] == "CONNECTION"
    await app.update(display_name="Web")
    await app.api.call(RECONNECT, kubeconfig=app.cluster.kubeconfig)
    assert history(await app.when(is_synced)) == [(1, "deployed")]


async def test_helm_never_runs_against_another_cluster(app, live_backend):
    clusters = live_backend.store.records(CLUSTERS, app.api.account)
    await clusters.set({}, {"clusterUID": "rebuilt", "recordVersion": 2})
    await app.create()
    assert check(await app.when(has_failed), "connection")["reason"] == "DIFFERENT_CLUSTER"
    assert not await app.helm_releases()
