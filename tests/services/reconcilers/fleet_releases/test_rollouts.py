"""Rollouts to two real API servers, held against what `helm` and `kubectl` say."""

import json

import pytest

from entities.releases import history
from entities.timing import TIMING
from services.reconcilers.fleet_releases import reconcile
from services.releases import shared_charts
from tests.support.api import releases, webhooks
from tests.support.api.fleet_releases import (
    DELETE,
    GET,
    STAGES,
    Shop,
    attach_in_stages,
    steering,
)
from tests.support.api.operations import create_cluster, is_synced
from tests.support.seeding import dump
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

DEV, PROD = STAGES
BROKEN = {"broken.yaml": '{{ fail "this version is broken" }}'}
ONE_REVISION = [(1, "deployed")]
RELABEL = """mutation ($name: String!, $labels: Map) {
  infra_labelRecord(kind: Cluster, name: $name, set: $labels, overwrite: true) { __typename }
}"""
WAIT = (
    """{ infra_wait(kind: FleetRelease, name: "shop", timeoutSeconds: 60) { outcome message } }"""
)
GONE = WAIT.replace("timeoutSeconds", "for: DELETED, timeoutSeconds")


@pytest.fixture
async def shop(live_api, control_plane, other_control_plane, chart_repo, timing):
    timing(pending_poll=0.2, rollout_soak_poll=0.2, rollout_poll=0.1)
    await attach_in_stages(live_api, dev=control_plane, prod=other_control_plane)
    return Shop(live_api, chart_repo, control_plane, other_control_plane)


@pytest.fixture
async def receiver(live_api, timing):
    """Of the rollouts' events. It is down at first."""
    timing(**webhooks.QUICK)
    actions = ["rollout_waiting", "rollout_completed"]
    with webhooks.receiving() as it:
        it.answers(503)
        await webhooks.create_webhook(live_api, it.url, actions=actions, kinds=["FleetRelease"])
        yield it
    await live_api.call(webhooks.DELETE, name="hook")


def downloads(shop):
    return [it.target for it in shop.repository.requests if f"archives/{shop.chart}" in it.target]


async def test_a_good_version_reaches_the_stages_in_order_with_each_clusters_values(
    shop, backend, receiver
):
    values = {"greeting": "hi ${cluster.name}", "password": "marker-secret", "extra": {"a": 1}}
    extra = {"extra": {"env": "${cluster.labels.env}", "shell": "${HOME} $${cluster.name}"}}
    await shop.create(
        chartVersion="^1",
        values=values,
        overrides=[{"clusterSelector": "env=prod", "values": extra}],
        stages=[DEV | {"soakSeconds": 1}, PROD | {"approval": True}],
    )
    await shop.when("AwaitingApproval", dev="Done", prod="Pending")
    assert await shop.prod.helm_releases() == []

    # Neither a newer version nor other contents under this one reach the later stage.
    shop.publish("1.1.0")
    shop.publish("1.0.0", BROKEN)
    stale = await shop.api.refusal(steering("approveRollout", revision=2, stage="prod"))
    assert stale["code"] == "CONFLICT"
    await shop.steer("approveRollout", revision=1, stage="prod")
    assert (await shop.api.one(WAIT))["outcome"] == "REACHED"

    assert await shop.greetings() == ["hi dev", "hi prod"]
    in_prod = {"a": 1, "env": "prod", "shell": "${HOME} ${cluster.name}"}
    assert json.loads((await shop.prod.data())["extra"]) == in_prod
    assert [await each.helm_history() for each in (shop.dev, shop.prod)] == [ONE_REVISION] * 2
    assert len(downloads(shop)) == 1
    told = await shop.events("create", "approve", "rollout_waiting", "rollout_completed")
    assert [(it["action"], it["clusterName"]) for it in told] == [
        *(("create", None), ("create", "dev"), ("rollout_waiting", None)),
        *(("approve", None), ("create", "prod"), ("rollout_completed", None)),
    ]
    assert "marker-secret" not in repr(await dump(backend, shop.api.account))

    await webhooks.deliveries_when(shop.api, lambda found: found[0]["attempts"])
    receiver.answers(204)
    await webhooks.settled(shop.api)
    sent = [(it["data"]["action"], it["data"]["message"]) for it in receiver.bodies()]
    assert sent == [(it["action"], it["message"]) for it in told if "rollout" in it["action"]]

    upgraded = await shop.steer("upgradeFleetRelease")
    assert (upgraded["status"]["resolvedVersion"], upgraded["status"]["rollout"]["approvals"]) == (
        "1.1.0",
        [],
    )
    await shop.when("AwaitingApproval", dev="Done", prod="Pending")

    await shop.api.call(DELETE, name="shop")
    assert (await shop.api.one(GONE))["outcome"] == "REACHED"
    assert [await each.helm_releases() for each in (shop.dev, shop.prod)] == [[], []]


async def test_a_broken_version_stops_in_the_first_stage(shop):
    await shop.install()
    shop.publish("2.0.0", BROKEN)
    await shop.update(chartVersion="2.0.0", values={"greeting": "new"})

    outcome = await shop.api.one(WAIT)
    assert (outcome["outcome"], "It failed on dev" in outcome["message"]) == ("FAILED", True)
    await shop.steer("retryRollout")
    await shop.when("Failed", dev="Failed", prod="Pending")
    assert len(await shop.events("rollout_failed")) == 2
    assert await shop.prod.helm_history() == ONE_REVISION

    await shop.update(chartVersion="1.0.0")
    await shop.when("Completed")
    assert await shop.greetings() == ["new", "new"]


async def test_pods_that_never_get_ready_fail_a_cluster_and_roll_it_back(shop):
    await shop.install(values={"greeting": "old"}, onFailure="ROLL_BACK")
    await shop.update(values={"greeting": "new", **releases.NEVER_READY}, timeoutSeconds=3)

    fleet = await shop.when("RolledBack", dev="RolledBack", prod="Pending")

    assert "Deployment shop: 0 of 1 pods" in fleet["status"]["rollout"]["message"]
    assert await shop.greetings() == ["old", "old"]
    assert (await shop.dev.kubectl("get", "deployments", "--output=name")) == ""
    assert [status for _, status in await shop.dev.helm_history()][1:] == ["superseded", "deployed"]
    assert await shop.prod.helm_history() == ONE_REVISION
    assert (await shop.api.one(WAIT))["outcome"] == "FAILED"


async def test_a_lapse_in_the_soak_starts_it_again(shop):
    await shop.create(values=releases.NEVER_READY, stages=[DEV | {"soakSeconds": 3600}, PROD])
    await shop.dev.kubectl("wait", "--for=create", "deployment/shop", "--timeout=120s")
    began = []
    for _ in range(2):
        await shop.when(dev="Deploying")
        await shop.dev.kubectl("scale", "deployment/shop", "--replicas=0")
        fleet = await shop.when(dev="Soaking", prod="Pending")
        began.append(fleet["status"]["rollout"]["clusters"][0]["since"])
        await shop.dev.kubectl("scale", "deployment/shop", "--replicas=1")
    assert began[0] < began[1]


async def test_pause_skip_undo_and_retry(shop):
    await shop.install(values={"greeting": "old"})
    await create_cluster(shop.api, "dead", labels={"env": "dev"})
    await shop.steer("pauseRollout")
    await shop.update(values={"greeting": "new"})
    await shop.when("Paused", dev="Pending")
    await shop.steer("resumeRollout")
    await shop.when("Waiting", dead="Offline", dev="Done", prod="Pending")
    assert await shop.greetings() == ["new", "old"]

    await shop.steer("skipRolloutCluster", clusterName="dead")
    await shop.when("Completed", dead="Skipped", prod="Done")
    await shop.steer("rollbackRollout")
    await shop.when("RolledBack", dev="RolledBack", prod="RolledBack")
    assert await shop.greetings() == ["old", "old"]

    await shop.steer("retryRollout")
    await shop.when("Completed")
    assert await shop.greetings() == ["new", "new"]


async def test_labels_bring_a_cluster_in_change_its_values_and_take_it_out(shop):
    overrides = [{"clusterSelector": "tier=gold", "values": {"greeting": "gold"}}]
    await shop.api.call(RELABEL, name="prod", labels={"env": "later"})
    await shop.install(clusterSelector="env in (dev,prod)", overrides=overrides)
    await shop.api.call(RELABEL, name="prod", labels={"env": "prod"})
    await shop.when("Completed", prod="Done")
    await shop.api.call(RELABEL, name="prod", labels={"tier": "gold"})

    async def is_gold():
        return await shop.greetings() == ["hello", "gold"]

    await eventually(is_gold)
    assert await shop.dev.helm_history() == ONE_REVISION

    await shop.update(clusterSelector="env=typo")
    await shop.when("Waiting", dev="RemovalHeld", prod="RemovalHeld")
    assert (await shop.api.one(WAIT))["outcome"] == "FAILED"
    await shop.update(clusterSelector="env=dev")
    await shop.when("Waiting", dev="Done", prod="RemovalHeld")
    assert await shop.prod.helm_releases() == ["shop"]
    await shop.steer("confirmRolloutRemoval", clusterNames=["prod"])
    await shop.when("Completed", prod=None)
    assert await shop.prod.helm_releases() == []
    assert await shop.dev.helm_history() == ONE_REVISION


async def test_a_release_of_its_name_is_taken_over_only_by_adopt_and_is_then_its_own(shop):
    api, key = shop.api, {"cluster": "dev", "name": "shop"}
    wanted = shop.dev.input(values={"greeting": "mine"})
    await api.call(releases.CREATE, cluster="dev", release=wanted)

    async def is_installed():
        return is_synced(await api.one(releases.GET, **key))

    await eventually(is_installed)
    await shop.create()
    assert "adopt: true" in (await shop.when("Failed"))["status"]["rollout"]["message"]
    await shop.update(adopt=True)
    await shop.when("Completed")
    assert await shop.greetings() == ["mine", "hello"]

    change = {"cluster": "dev", "release": wanted}
    for query, given in (
        (releases.UPDATE, change),
        (releases.ROLLBACK, key),
        (releases.DELETE, key),
    ):
        assert "belongs to the fleet release" in (await api.refusal(query, **given))["message"]

    await api.call(DELETE, name="shop", force=True)
    assert (await api.refusal(GET, name="shop"))["code"] == "NOT_FOUND"
    await api.call(releases.UPDATE, **change)
    assert await shop.prod.helm_releases() == ["shop"]


async def ordinary_release(shop, run_as=None, **spec):
    await shop.api.call(
        releases.CREATE, cluster="dev", release=shop.dev.input(**spec) | {"runAs": run_as}
    )


@pytest.mark.parametrize("installed", ["by hand", "as a record"])
async def test_adopted_values_outlast_a_rollback_and_the_end_of_adopt(shop, installed):
    if installed == "by hand":
        await shop.dev.helm_by_hand("--set=greeting=mine")
    else:
        await ordinary_release(shop, values={"greeting": "mine"})
        await shop.api.call(WAIT.replace("FleetRelease", 'HelmRelease, clusterName: "dev"'))
    await shop.install(adopt=True, clusterSelector="env=dev", onFailure="ROLL_BACK")
    await shop.update(values={"refuse": True})
    await shop.when("RolledBack")

    shop.publish("2.0.0")
    await shop.update(chartVersion="2.0.0", values={}, adopt=False)
    await shop.when("Completed")

    assert (await shop.dev.data())["greeting"] == "mine"


async def test_a_first_deploy_over_a_release_by_hand_is_rolled_back(shop):
    await shop.dev.helm_by_hand("--set=greeting=mine")
    shop.publish("2.0.0")
    values = {"greeting": "new", **releases.NEVER_READY}
    await shop.create(adopt=True, values=values, timeoutSeconds=2, onFailure="ROLL_BACK")

    await shop.when("RolledBack", dev="RolledBack", prod="Pending")

    assert (await shop.dev.data())["greeting"] == "mine"
    assert await shop.dev.helm_history() == [(1, "superseded"), (2, "superseded"), (3, "deployed")]
    await shop.update(values={}, clusterSelector="env=dev", timeoutSeconds=60)
    await shop.when("Completed")
    assert (await shop.dev.data())["greeting"] == "mine"


async def test_a_failed_uninstall_ends_the_wait_with_its_cause_and_can_be_repeated(shop):
    hook = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": "farewell",
            "annotations": {
                "helm.sh/hook": "pre-delete",
                "helm.sh/hook-delete-policy": "hook-succeeded",
            },
        },
        "data": {"said": "bye"},
    }
    shop.publish("2.0.0", {"hook.yaml": json.dumps(hook)})
    await shop.install(clusterSelector="env=dev")
    await shop.dev.kubectl("create", "configmap", "farewell", "--from-literal=said=hello")
    await shop.api.call(DELETE, name="shop")

    waited = await shop.api.one(GONE)

    assert waited["outcome"] == "FAILED"
    assert "in dev is not uninstalled: Helm could not uninstall" in waited["message"]
    await shop.dev.kubectl("delete", "configmap", "farewell")
    await shop.api.call(DELETE, name="shop")
    assert (await shop.api.one(GONE))["outcome"] == "REACHED"
    assert await shop.dev.helm_releases() == []


@pytest.mark.parametrize(
    ("its", "obstacle"),
    [
        ({"run_as": "NAMESPACE", "values": {"greeting": "a guest's"}}, "limited rights"),
        ({"valuesFrom": [{"kind": "Secret", "name": "own"}]}, "lose its valuesFrom"),
    ],
)
async def test_an_adoption_neither_drops_sources_nor_runs_a_guests_values(shop, its, obstacle):
    await ordinary_release(shop, **its)
    await shop.create(adopt=True)
    assert obstacle in (await shop.when("Failed", dev="Failed"))["status"]["rollout"]["message"]


async def test_a_rollback_that_is_refused_fails_its_cluster(shop, monkeypatch):
    monkeypatch.setattr(history, "MAX_EARLIER_FILE_BYTES", 0)
    await shop.dev.cluster.kubectl("create", "namespace", shop.namespace)
    await shop.dev.kubectl("create", "secret", "generic", "own", "--from-literal=values.yaml=a: 1")
    sources = [{"kind": "Secret", "name": "own"}]
    await shop.install(clusterSelector="env=dev", valuesFrom=sources, onFailure="ROLL_BACK")
    await shop.update(values={"refuse": True})

    fleet = await shop.when("Failed", dev="Failed")

    assert "Its rollback failed. That revision took" in fleet["status"]["rollout"]["message"]


async def test_a_missing_chart_is_fetched_again_by_a_retry(shop):
    await shop.create(chartVersion="3.0.0", clusterSelector="env=dev")
    await shop.when("Failed")
    shop.publish("3.0.0")
    await shop.steer("retryRollout")
    await shop.when("Completed")


async def test_a_long_wait_for_a_dependency_is_polled_slowly_and_can_be_deleted(shop, monkeypatch):
    pauses, pause = [], reconcile._Run._pause

    async def noted(run):
        pauses.append(await pause(run))
        return pauses[-1]

    monkeypatch.setattr(reconcile._Run, "_pause", noted)
    await shop.create(dependsOn=["database"], timeoutSeconds=1)

    async def has_slowed_down():
        return TIMING.pending_poll in pauses

    await eventually(has_slowed_down)
    fleet = await shop.when("Progressing", dev="Deploying", prod="Pending")
    assert "database" in fleet["status"]["rollout"]["clusters"][0]["message"]
    await shop.api.call(DELETE, name="shop")
    assert (await shop.api.one(GONE))["outcome"] == "REACHED"


async def test_detaching_the_cluster_that_failed_sends_nothing_to_the_next_stage(shop):
    await shop.create(values={"refuse": True})
    await shop.when("Failed", dev="Failed")
    await shop.api.call('mutation { infra_deleteBYOKCluster(name: "dev", cascade: true) }')
    await shop.when("Failed", dev=None, prod="Pending")


async def test_a_chart_behind_a_registrys_login_is_rolled_back_and_deployed_again(
    shop, oci_registry, backend
):
    for version in ("1.0.0", "2.0.0"):
        await oci_registry.publish(releases.app_chart(shop.chart, version))
    login = {"username": oci_registry.username, "password": oci_registry.password}
    source = {"chartRepoURL": oci_registry.url, "repoCaPem": oci_registry.ca_pem}
    await shop.install(
        **source, repoCredentials=login, chartVersion="1.0.0", clusterSelector="env=dev"
    )
    await shop.update(chartVersion="2.0.0", values={"greeting": "new"})
    await shop.when("Completed")
    await shop.steer("rollbackRollout")
    await shop.when("RolledBack")
    assert (await shop.dev.data())["greeting"] == "hello"

    # As on another replica, which has to download it by its digest.
    shared_charts._kept.clear()
    await shop.steer("retryRollout")
    await shop.when("Completed")

    assert (await shop.dev.data())["greeting"] == "new"
    assert oci_registry.password not in repr(await dump(backend, shop.api.account))


async def test_it_is_ready_only_while_its_releases_are(shop, timing):
    async def readiness_is(expected):
        status = (await shop.api.one(GET, name="shop"))["status"]
        assert status["isReady"] is expected
        return status["rollout"]["clusters"][0]

    timing(resync=0.3)
    await shop.install(clusterSelector="env=dev", driftIntervalSeconds=1)
    await shop.dev.kubectl("delete", "configmap", "shop")
    dev = await eventually(lambda: readiness_is(False))
    assert (dev["state"], "lacks ConfigMap shop" in dev["message"]) == ("Done", True)

    await shop.api.call(
        'mutation { infra_repairHelmRelease(clusterName: "dev", name: "shop") { id } }'
    )
    assert (await eventually(lambda: readiness_is(True)))["message"] == ""
