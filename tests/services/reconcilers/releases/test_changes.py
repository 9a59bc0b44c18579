"""What a release does about conflicts, drift, versions and its history, in a real cluster."""

import json

import pytest

from entities.kubernetes.masking import Masking
from entities.releases.release import RELEASES, ROLLOUT_LABEL
from services.installation.migrations.inputs import MigrationInputs
from services.installation.migrations.releases import complete_stored_releases
from tests.support.api.operations import attach, is_synced
from tests.support.api.release_changes import (
    REPAIR,
    UPGRADE,
    WORKLOAD,
    diff_of,
    encoded,
    filling,
    status_of,
)
from tests.support.api.releases import CLUSTER, DIFF, NEVER_READY, ROLLBACK, App, check, has_failed
from tests.support.api.templates import INSTALL, service
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

UNHEALTHY = "{ infra_fleetSummary { unhealthy { items { kind reason } } } }"


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return App(live_api, control_plane, chart_repo)


async def settled(app):
    return await app.when(lambda release: is_synced(release) or has_failed(release))


async def read(app, subject, path):
    return await app.kubectl("get", subject, f"--output=jsonpath={{{path}}}")


async def test_a_password_that_the_chart_writes_as_text_is_not_overwritten_either(app):
    """Helm sees no conflict between `stringData` and `data`."""
    await app.install(values={"password": "first"})
    await app.kubectl(*filling("secret/web", "rotator", {"data": {"password": encoded("rotated")}}))

    await app.update(values={"password": "first", "greeting": "hi"})
    stopped = check(await settled(app), "deploy")
    assert await read(app, "secret/web", ".data.password") == encoded("rotated")
    assert "Secret web: data.password, set by rotator" in stopped["error"]

    await app.upgrade(forceConflicts=True)
    await app.upgrade(forceConflicts=False, values={"password": "second"})
    assert await read(app, "secret/web", ".data.password") == encoded("second")


async def test_a_client_side_upgrade_and_a_rollback_stop_at_a_conflict_too(app):
    async def method():
        metadata = json.loads(await app.helm("get", "metadata", app.name, "--output=json"))
        return metadata["applyMethod"]

    app.publish("2.0.0", {"app.yaml": WORKLOAD})
    await app.install(applyMethod="CLIENT_SIDE", values={"env": [{"name": "OLD", "value": "1"}]})
    # As if a program that embeds Helm had installed it.
    rename = [{"op": "replace", "path": "/metadata/managedFields/0/manager", "value": "terraform"}]
    await app.kubectl("patch", "deployment/app", "--type=json", f"--patch={json.dumps(rename)}")
    await app.kubectl("set", "env", "deployment/app", "THEIRS=1")
    await app.kubectl("rollout", "restart", "deployment/app")
    change = {"applyMethod": "AUTO", "values": {"turn": 1, "env": [{"name": "NEW", "value": "1"}]}}
    shown = (await diff_of(app, **change))["changes"]["Deployment"]["diff"].splitlines()[2:]
    edited = {" ".join(line.split()) for line in shown if line[0] in "+-" and "name" in line}
    assert edited == {"- - name: OLD", "+ - name: NEW"}
    await app.upgrade(**change)
    assert await method() == "csa"
    assert set((await read(app, "deployment/app", "..env[*].name")).split()) == {"NEW", "THEIRS"}

    await app.kubectl("scale", "deployment/app", "--replicas=6")
    await app.api.call(ROLLBACK, **app.key)
    assert "spec.replicas, set by kubectl" in check(await settled(app), "deploy")["error"]
    retried = await app.upgrade(forceConflicts=True)
    assert retried["history"][-1]["description"] == "Rollback to 1"

    await app.kubectl("scale", "deployment/app", "--replicas=6")
    await app.update(forceConflicts=False, values={"turn": 2})
    assert check(await settled(app), "deploy")["reason"] == "CONFLICT"
    assert await read(app, "deployment/app", ".spec.replicas") == "6"

    await app.upgrade(values={"replicas": 6}, applyMethod="SERVER_SIDE")
    assert await method() == "ssa"


async def test_adopting_loose_objects_overwrites_nothing_unasked(app):
    await app.cluster.kubectl("create", "namespace", app.namespace)
    await app.kubectl("create", "configmap", app.name, "--from-literal=greeting=theirs")
    await app.create(adopt=True)
    stopped = await settled(app)
    assert (await app.data())["greeting"] == "theirs"
    assert check(stopped, "deploy")["reason"] == "CONFLICT"


async def test_adopting_takes_no_object_from_another_release_unasked(app):
    shared = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shared}\ndata: {by: NAME}"
    app.publish("2.0.0", {"shared.yaml": shared.replace("NAME", '"{{ .Release.Name }}"')})
    await app.install()
    app.name = "other"
    await app.create(adopt=True)
    stopped = await settled(app)
    assert await app.data("shared") == {"by": "web"}
    assert "ConfigMap shared: data.by, set by helm" in check(stopped, "deploy")["error"]


async def test_an_adopted_version_outlasts_the_correction_of_a_wrong_repository(app):
    await app.helm_by_hand()
    app.publish("2.0.0")
    adopted = await app.install(adopt=True, chartRepoURL=f"{app.repository.url}/wrong")
    assert "The chart cannot be fetched" in check(adopted, "drift")["message"]
    corrected = await app.upgrade(chartRepoURL=app.repository.url)
    assert corrected["history"][-1]["chartVersion"] == "1.0.0"


async def test_an_adoption_that_names_a_version_keeps_the_values_and_its_diff_says_so(app):
    await app.helm_by_hand("--set=greeting=theirs")
    app.publish("2.0.0")
    await app.install(adopt=True, chartVersion="2.0.0")
    assert (await app.data())["greeting"] == "theirs"

    app.name = "other"
    await app.helm_by_hand("--set=greeting=theirs")
    assert ((diff := await diff_of(app, adopt=True))["changes"], diff["deploys"]) == ({}, False)
    await app.install(adopt=True, values={"greeting": "ours"})
    assert (await status_of(app))["deployedVersion"] == "1.0.0"
    assert (await app.data())["greeting"] == "ours"


async def test_a_release_that_lacks_an_object_is_unhealthy_until_a_repair(app):
    installed = await app.install(driftIntervalSeconds=1)
    await app.kubectl("delete", "configmap", app.name)
    lacking = await app.when(lambda release: release["status"]["drifted"])
    assert not lacking["status"]["isReady"]
    [unhealthy] = (await app.api.one(UNHEALTHY))["unhealthy"]["items"]
    assert "lacks ConfigMap web" in unhealthy["reason"]
    [change] = (await app.api.one(DIFF, cluster=CLUSTER, release=app.input()))["changes"]
    assert (change["resource"]["kind"], change["change"]) == ("ConfigMap", "ADDED")

    await app.api.call(REPAIR, **app.key)
    repaired = await app.when(is_synced)
    assert (repaired["spec"], repaired["status"]["drifted"]) == (installed["spec"], False)
    assert await app.helm_history() == [(1, "deployed")]
    assert not (await app.api.one(UNHEALTHY))["unhealthy"]["items"]

    await app.kubectl(*filling("configmap/web", "person", {"data": {"greeting": "edited"}}))
    await app.when(lambda release: release["status"]["drifted"])
    assert (await app.data())["greeting"] == "edited"

    # A repair is also the way past an edit that has stopped an upgrade.
    await app.update(values={"greeting": "new"})
    assert check(await settled(app), "deploy")["reason"] == "CONFLICT"
    await app.api.call(REPAIR, **app.key)
    await app.when(is_synced)
    assert (await app.data())["greeting"] == "new"

    # An update brings back what is missing, and no more.
    await app.kubectl(*filling("configmap/web", "person", {"data": {"greeting": "edited"}}))
    await app.kubectl("delete", "secret", app.name)
    await app.when(has_failed)
    status = (await app.upgrade())["status"]
    assert (status["revision"], [each["kind"] for each in status["driftedResources"]]) == (
        2,
        ["ConfigMap"],
    )


async def test_what_drift_ignore_names_is_neither_reported_nor_corrected(app):
    app.publish("2.0.0", {"app.yaml": WORKLOAD})
    rules = [{"kind": "Deployment", "path": "spec.replicas"}, {"kind": "Secret", "name": "w*"}]
    await app.install(driftIgnore=rules)
    await app.kubectl("scale", "deployment/app", "--replicas=6")
    await app.kubectl("delete", "secret", app.name)
    assert not (await app.upgrade(display_name="Checked"))["status"]["drifted"]

    await app.kubectl("set", "image", "deployment/app", "app=other")
    await app.upgrade(correctDrift=True)
    found = await read(app, "deployment/app", "..spec['replicas', 'containers']")
    assert found.startswith("6 ")
    assert '"image":"app"' in found
    assert not await app.kubectl("get", "secret", app.name, "--ignore-not-found")


async def test_the_deployed_the_wanted_and_a_newer_version_are_told_apart(app):
    await app.install(chartVersion="^1")
    assert await app.api.one(UPGRADE, **app.key) == {"recordVersion": 1}
    app.publish("1.1.0")
    app.publish("2.0.0", {"broken.yaml": '{{ fail "broken" }}'})

    async def versions():
        status = await status_of(app)
        return [status[f"{each}Version"] for each in ("deployed", "resolved", "available")]

    async def is_offered():
        assert await versions() == ["1.0.0", "1.0.0", "1.1.0"]
        return True

    await app.update(display_name="Checked")
    await eventually(is_offered)
    await app.api.call(UPGRADE, **app.key)
    assert (await app.when(is_synced))["spec"]["chartVersion"] == "^1"
    assert await versions() == ["1.1.0", "1.1.0", None]

    await app.update(chartVersion="2.0.0")
    await app.when(has_failed)
    assert await versions() == ["1.1.0", "2.0.0", None]

    # The failure made no revision, so the way back is to the latest one.
    assert (await app.api.one(ROLLBACK, **app.key))["spec"]["chartVersion"] == "1.1.0"


async def test_a_rollback_restores_the_values_file_with_its_comments(app):
    first = "# Why it is so\ngreeting: first  # and not hello\nextra: {gone: ~, ratio: 1.0}\n"
    await app.install(valuesYaml=first)
    await app.upgrade(valuesYaml="# Second\ngreeting: second\n")
    await app.helm_by_hand("--set=greeting=manual")

    assert (await app.api.one(ROLLBACK, **app.key, revision=1))["spec"]["valuesYaml"] == first
    await app.when(is_synced)
    spec = (await app.api.one(ROLLBACK, **app.key, revision=3))["spec"]
    assert (spec["valuesYaml"], spec["values"]) == (None, {"greeting": "manual"})
    await app.when(is_synced)
    assert (await app.api.one(ROLLBACK, **app.key, revision=4))["spec"]["valuesYaml"] == first


async def test_a_rollback_refuses_a_revision_that_never_worked(app):
    invalid = {"pod": NEVER_READY["pod"] | {"image": '""'}}
    await app.create(values=invalid)
    await app.when(has_failed)
    await app.upgrade(values={})
    await app.update(values=invalid)
    await app.when(has_failed)
    await app.upgrade(values={})
    assert (await app.helm_history())[::2] == [(1, "superseded"), (3, "failed")]

    for revision in (1, 3):
        refusal = await app.api.refusal(ROLLBACK, **app.key, revision=revision)
        assert "never worked" in refusal["message"]
        assert refusal["message"].endswith("2, 4")


async def test_a_release_of_the_last_version_is_not_deployed_again(app, live_backend):
    await app.install(values={"greeting": "first"})
    await app.upgrade(values={"greeting": "second"})
    await app.kubectl(
        "label", "--overwrite", "secret/sh.helm.release.v1.web.v2", f"{ROLLOUT_LABEL}=2"
    )
    newer = (
        "rollout.token repairs spec.forceConflicts spec.applyMethod spec.crds spec.driftIgnore "
        "status.outdatedCrds status.deployedVersion status.ledger.crds status.ledger.deployedAt"
    )
    # As when the old server stopped just after Helm had finished.
    await live_backend.store.database[RELEASES.collection].update_one(
        {"accountName": app.api.account},
        {"$unset": dict.fromkeys(newer.split(), ""), "$set": {"status.ledger.finished": 1}},
    )
    await complete_stored_releases(
        live_backend.store, MigrationInputs(live_backend.keys, Masking())
    )
    assert (await status_of(app))["deployedVersion"] == "1.0.0"

    assert not (await app.upgrade(display_name="Woken"))["status"]["drifted"]
    assert await app.helm_history() == [(1, "superseded"), (2, "deployed")]
    await app.api.call(ROLLBACK, **app.key)
    await app.when(is_synced)
    assert (await app.data())["greeting"] == "first"


async def test_a_template_waits_for_its_pods_only_where_there_is_a_node(app):
    async def install(name, **options):
        app.name = name
        wanted = service("redis", name, app.namespace) | {"timeoutSeconds": 2} | options
        await app.api.call(INSTALL, cluster=CLUSTER, service=wanted)
        return await settled(app)

    assert is_synced(await install("without"))
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": app.namespace}}
    await app.cluster.kubectl("create", "--filename=-", stdin=json.dumps(node))
    try:
        waited = await install("with")
        assert (has_failed(waited), waited["spec"]["wait"]) == (True, True)
        assert is_synced(await install("unasked", wait=False))
    finally:
        await app.cluster.kubectl("delete", "node", app.namespace)
