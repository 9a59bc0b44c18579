"""A release whose repository's URL holds a secret, or whose chart is pinned by its digest."""

import base64
import gzip
import json

import pytest

from tests.support.api.events import timeline
from tests.support.api.operations import attach, is_synced
from tests.support.api.releases import CLUSTER, DIFF, ROLLBACK, App, app_chart, check, has_failed
from tests.support.components.canned_http import Answer, serving
from tests.support.components.chart_hosts import digest
from tests.support.seeding import dump

pytestmark = pytest.mark.slow


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return App(live_api, control_plane, chart_repo)


async def all_that_helm_keeps(app):
    listed = json.loads(await app.kubectl("get", "secrets", "--selector=owner=helm", "-o=json"))
    packed = (base64.b64decode(each["data"]["release"]) for each in listed["items"])
    return [listed, *(gzip.decompress(base64.b64decode(each)) for each in packed)]


async def test_a_rollback_returns_to_a_sealed_url_that_shows_nowhere(app, live_backend, caplog):
    targets = []

    def respond(request):
        targets.append(request.target)
        _, token, rest = request.target.split("/", 2)
        path, _, query = rest.partition("?")
        if token not in ("marker-one", "marker-two") or query != "sig=marker":
            return Answer(403)
        return app.repository.respond(type(request)("GET", f"/public/{path}", {}, b""))

    with serving(respond) as origin:
        await app.install(chartRepoURL=f"{origin}/{{marker-one}}?sig=marker")
        await app.upgrade(chartRepoURL=f"{origin}/{{marker-two}}?sig=marker")
        await app.update(chartVersion="9")
        failed = await app.when(has_failed)
        refusal = await app.api.refusal(
            DIFF, cluster=CLUSTER, release={"metadata": {"name": "web"}}
        )

        await app.api.call(ROLLBACK, **app.key, revision=1)
        await app.when(is_synced)
        targets.clear()
        await app.upgrade(values={"greeting": "again"})

    assert {target.split("/")[1] for target in targets} == {"marker-one"}
    assert f"{origin}/********?******** has no version" in check(failed, "chart")["error"]
    stored = await dump(live_backend, app.api.account)
    everywhere = [failed, refusal, await timeline(app.api), stored, await all_that_helm_keeps(app)]
    assert "marker" not in str([*everywhere, caplog.text])


async def test_a_pinned_digest_stops_a_chart_that_was_replaced(app):
    first, second = (app_chart(app.chart, "1.0.0", {"NOTES.txt": text}) for text in "12")
    app.repository.publish(first)
    await app.install()
    assert len((await app.upgrade(chartDigest=digest(first)))["history"]) == 1

    app.repository.publish(second)
    await app.update(values={"greeting": "changed"})
    assert digest(second) in check(await app.when(has_failed), "chart")["error"]
    assert (await app.data())["greeting"] == "hello"

    assert (await app.upgrade(chartDigest=digest(second)))["status"]["releaseNotes"] == "2"
    app.repository.publish(first)
    assert (await app.upgrade(chartDigest=digest(first)))["status"]["releaseNotes"] == "1"

    await app.api.call(ROLLBACK, **app.key, revision=2)
    await app.when(is_synced)
    await app.update(values={"greeting": "once more"})
    assert digest(first) in check(await app.when(has_failed), "chart")["error"]


async def test_another_digest_moves_a_release_within_its_range(app):
    await app.install(chartVersion="^1")
    archives = [app_chart(app.chart, version) for version in ("1.1.0", "1.2.0")]
    for archive in archives:
        app.repository.publish(archive)

    moved = await app.upgrade(chartDigest=digest(archives[0]))

    assert moved["status"]["resolvedVersion"] == "1.1.0"
