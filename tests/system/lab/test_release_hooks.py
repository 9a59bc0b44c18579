"""Releases whose hooks and pods really run."""

import json

import pytest

from tests.support.api.limited_releases import holder_of
from tests.support.api.operations import attach, is_synced
from tests.support.api.releases import CLUSTER, App, check, has_failed

pytestmark = pytest.mark.slow

# The lab's image has no kubectl, so a script shows who it is and the test asks what that may do.
SAY = "echo \"{} $RELEASE_NAME in $RELEASE_NAMESPACE: $(echo sub) $((6 * 7))\" '$$ $(HOME)'"


@pytest.fixture
async def app(live_api, lab_cluster, chart_repo):
    await attach(live_api, CLUSTER, lab_cluster.kubeconfig)
    return App(live_api, lab_cluster, chart_repo)


async def jobs(app):
    return json.loads(await app.kubectl("get", "jobs", "--output=json"))["items"]


async def may(app, account, *what):
    subject = f"--as=system:serviceaccount:{app.namespace}:{account}"
    return (await app.cluster.kubectl("auth", "can-i", subject, *what, check=False)).split()[0]


async def test_hooks_run_around_a_deploy_and_are_confined_to_the_namespace(app):
    placement = {"nodeSelector": {"kubernetes.io/os": "linux"}, "tolerations": [{"key": "spot"}]}
    installed = await app.install(
        preInstall=SAY.format("before"),
        postInstall="#!/bin/sh\nfalse\necho marker-log",
        jobVars={"image": app.cluster.image, "backOffLimit": 2, **placement},
    )
    said = f"before web in {app.namespace}: sub 42 $$ $(HOME)"
    assert said in check(installed, "preInstall")["message"]
    assert "marker-log" in check(installed, "postInstall")["message"]
    assert "marker" not in json.dumps(await app.get(await app.api.with_role("viewer")))

    ran = await jobs(app)
    pod = ran[0]["spec"]["template"]["spec"]
    assert (len(ran), ran[0]["spec"]["backoffLimit"]) == (2, 2)
    assert placement.items() <= pod.items()
    assert "marker" not in json.dumps(ran)
    account = pod["serviceAccountName"]
    assert await may(app, account, "create", "secrets", f"--namespace={app.namespace}") == "yes"
    assert await may(app, account, "list", "secrets", "--namespace=kube-system") == "no"

    await app.upgrade(display_name="Web")
    assert await jobs(app) == ran
    await app.delete()
    await app.gone()
    left = await app.kubectl("get", "jobs,secrets,rolebindings,serviceaccounts", "--output=name")
    assert left.split() == ["serviceaccount/default"]


async def test_a_failing_hook_stops_the_deploy_and_a_stuck_one_gives_way(app):
    job_vars = {"image": app.cluster.image, "serviceAccountName": "default"}
    await app.create(preInstall="echo marker-log\nsh -c 'exit 3'\necho late", jobVars=job_vars)
    error = check(await app.when(has_failed), "preInstall")["error"]
    assert "exited with code 3" in error
    assert error.endswith("marker-log")
    assert "marker" not in json.dumps(await app.get(await app.api.with_role("viewer")))
    assert not await app.helm_releases()
    assert not await app.kubectl("get", "rolebindings", "--output=name")

    await app.update(preInstall="echo stuck; sleep 3600", timeoutSeconds=3600)
    await app.when(lambda release: "stuck" in check(release, "preInstall")["message"])
    await app.upgrade(preInstall="")
    assert (await app.helm_releases(), await jobs(app)) == ([app.name], [])


async def test_uninstall_hooks_run_in_order_and_a_broken_one_can_be_skipped(app):
    hooks = {"preUninstall": "echo first", "postUninstall": "echo second; exit 1"}
    await app.install(jobVars={"image": app.cluster.image}, **hooks)
    await app.delete()
    stuck = await app.when(has_failed)
    assert check(stuck, "preUninstall")["message"].endswith("first")
    assert check(stuck, "postUninstall")["error"].endswith("second")
    assert not await app.helm_releases()
    await app.delete(skipHooks=True)
    await app.gone()


async def test_a_namespace_holders_scripts_run_and_their_pods_are_awaited(app):
    held, image = await holder_of(app), app.cluster.image
    pod = {"image": image, "script": "touch /tmp/ready; sleep 3600"}
    scripts = {"postInstall": "echo marker-log", "preUninstall": "true"}
    installed = await held.install(
        values={"pod": pod}, wait=True, jobVars={"image": image}, **scripts
    )
    assert check(installed, "postInstall")["message"].endswith("marker-log")
    await held.delete()
    await held.gone()
    assert await jobs(app) == []


async def test_a_crashing_pods_reason_and_log_show_in_the_checks(app):
    crashing = {"image": app.cluster.image, "script": "echo marker-log; exit 7"}
    await app.create(values={"pod": crashing}, wait=True, timeoutSeconds=10)
    error = check(await app.when(has_failed), "deploy")["error"]
    assert "exited with code 7" in error
    assert "marker-log" in error
    assert "marker" not in json.dumps(await app.get(await app.api.with_role("viewer")))

    healthy = crashing | {"script": "touch /tmp/ready; sleep 3600"}
    await app.update(values={"pod": healthy}, timeoutSeconds=120)
    assert (await app.when(is_synced))["status"]["isReady"]
    await app.delete()
    await app.gone()
