"""Releases that wait for each other, against a real API server."""

import pytest

from tests.support.api.limited_releases import holder_of
from tests.support.api.operations import attach, is_synced
from tests.support.api.releases import CLUSTER, ROLLBACK, App, check, has_failed
from tests.support.reconciler_runs import next_run

pytestmark = pytest.mark.slow


@pytest.fixture
async def web(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return App(live_api, control_plane, chart_repo)


def beside(app, name):
    other = App(app.api, app.cluster, app.repository, name)
    other.namespace = app.namespace
    return other


def says(step, text):
    return lambda release: text in check(release, step).get("message", "")


async def test_a_release_is_deployed_after_its_dependency_and_uninstalled_before_it(web):
    db = beside(web, "db")
    await web.create(dependsOn=["db"])
    await web.when(says("dependencies", "db does not exist"))
    await db.create(values={"refuse": True})
    waiting = await web.when(says("dependencies", "db has failed"))
    assert not has_failed(waiting)
    assert await web.helm_releases() == []

    await db.update(values={})
    await web.when(is_synced)

    await db.update(values={"refuse": True})
    await web.update(values={"greeting": "later"})
    await web.when(says("dependencies", "db has failed"))
    assert await web.helm_history() == [(1, "deployed")]
    await web.api.call(ROLLBACK, **web.key)
    await web.when(is_synced)

    await db.delete()
    held = await db.when(says("uninstall", "that depend on it: web"))
    await next_run(held["id"])
    assert await web.helm_releases() == ["db", "web"]
    await web.delete()
    await db.gone()
    assert await web.helm_releases() == []


async def test_a_guest_cannot_tell_a_hidden_release_from_a_missing_one(web):
    platform = App(web.api, web.cluster, web.repository, "platform")
    await web.cluster.kubectl("create", "namespace", web.namespace)
    await platform.install()
    held = await holder_of(web)

    await held.create(dependsOn=["platform", "absent"])
    waiting = await held.when(says("dependencies", "absent"))
    assert check(waiting, "dependencies")["message"] == (
        "Waiting for other releases: platform is not ready, or does not exist; "
        "absent is not ready, or does not exist."
    )

    # A dependency that an admin adds holds, also through the guest's later changes.
    await held.update(dependsOn=[])
    await web.update(dependsOn=["platform"])
    await held.upgrade(values={"greeting": "mine"})

    await held.upgrade(dependsOn=[])
    await platform.upgrade(dependsOn=["web"])
    await held.delete()
    await held.gone()
