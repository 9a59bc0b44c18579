"""The commands for releases, against a real API server and beside `helm`."""

import json

import pytest

from tests.support import releases
from tests.support.operations import attach
from tests.support.releases import CLUSTER, App
from tests.support.sockets import listening

pytestmark = pytest.mark.slow

HERE = ("-c", CLUSTER)


@pytest.fixture(scope="module")
async def live_url(live_backend):
    async with listening(live_backend) as socket_url:
        yield socket_url.replace("ws:", "http:").removesuffix("/graphql")


@pytest.fixture
def cli(run, live_api, live_url, monkeypatch):
    monkeypatch.setenv("FLEETGRAPH_URL", live_url)
    monkeypatch.setenv("FLEETGRAPH_TOKEN", live_api.token)
    return run


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return App(live_api, control_plane, chart_repo)


def manifest_of(app, **spec):
    fields = app.input(**spec)
    del fields["displayName"]
    return {"kind": "HelmRelease", "clusterName": CLUSTER} | fields


def text_of(*manifests):
    return json.dumps(manifests)


async def test_a_failed_release_is_called_failed_until_a_retry_deploys_it(app, cli):
    gate = """{{ if not (lookup "v1" "Namespace" "" "NAME") }}
      {{ fail "closed\\nsecond line" }}{{ end }}"""
    app.publish("1.1.0", {"gate.yaml": gate.replace("NAME", f"{app.namespace}-gate")})
    text = text_of(manifest_of(app))
    assert (await cli("apply", "-f", "-", "--wait", stdin=text)).code == 1

    again = await cli("apply", "-f", "-", stdin=text)
    differing = await cli("diff", "-f", "-", stdin=text)
    described = await cli("describe", "release", "web")

    assert (again.code, again.out) == (1, "helmrelease/web in home failed\n")
    assert "closed" in again.err
    assert "fleetgraph retry" in again.err
    assert differing.code == 4
    assert "! has failed" in differing.out
    assert described.lines.index("steps:") < described.lines.index("spec:")
    assert any(line.strip().startswith("second line") for line in described.lines)

    await app.kubectl("create", "namespace", f"{app.namespace}-gate")
    retried = await cli("retry", "-f", "-", "--wait", stdin=text)

    assert retried.lines == ["helmrelease/web in home retrying", "helmrelease/web in home ready"]
    assert await app.helm_history() == [(1, "deployed")]
    assert (await cli("retry", "release/web", *HERE)).out == "helmrelease/web in home is ready\n"
    assert (await cli("apply", "-f", "-", stdin=text)).out == "helmrelease/web in home unchanged\n"


async def test_a_drifted_release_is_shown_so_with_the_version_that_is_deployed(app, cli):
    async def row():
        header, cells = (await cli("get", "releases", *HERE)).rows
        return dict(zip(header, cells, strict=True))

    await app.install(driftIntervalSeconds=1)
    await app.kubectl("patch", "configmap", app.name, '--patch={"data": {"greeting": "edited"}}')
    await app.when(lambda release: release["status"]["drifted"])
    assert (await row())["STATUS"] == "Drifted"

    app.publish("2.0.0")
    await app.update(chartVersion="2.0.0")
    await app.when(releases.has_failed)
    assert (await row())["VERSION"] == "1.0.0"


async def test_history_and_rollback_agree_with_helm(app, cli):
    await app.install(values={"greeting": "first"})
    await app.upgrade(values={"greeting": "second"})

    back = await cli("rollback", "web", *HERE, "--wait")
    assert (back.code, (await app.data())["greeting"]) == (0, "first")
    await cli("rollback", "release/web", *HERE, "--revision", "2", "--wait")
    assert (await app.data())["greeting"] == "second"

    table = await cli("history", "release", "web", *HERE)
    listed = json.loads((await cli("history", "web", *HERE, "-o", "json")).out)
    expected = await app.helm_history()
    assert [(int(row[0]), row[2]) for row in table.rows[1:]] == expected
    assert [(each["revision"], each["status"]) for each in listed] == expected
    assert table.rows[1][3] == f"{app.chart}-1.0.0"
    assert (await cli("rollback", "web", *HERE, "--revision", "9")).code == 1
    assert "--revision 2" in (await cli("rollback", "web", "2", *HERE)).err
    assert (await cli("history", "cluster/home")).code == 2
    assert (await cli("history", "web")).code == 2


async def test_a_name_that_is_reused_for_another_namespace_gets_the_remedy(app, cli):
    first, second = manifest_of(app), manifest_of(app)
    second["metadata"]["namespace"] = other = f"{app.namespace}-b"
    together = await cli("apply", "-f", "-", stdin=text_of(first, second))
    await app.install()
    later = await cli("apply", "-f", "-", stdin=text_of(second))
    reused = releases.release_input("web", other, **second["spec"])
    created = (await app.api.post(releases.CREATE, cluster=CLUSTER, release=reused)).json()

    for refusal in (together.err, later.err, created["errors"][0]["message"]):
        assert f"metadata.name, such as 'web-{other}', and spec.releaseName: web" in refusal

    second["metadata"]["name"], second["spec"]["releaseName"] = f"web-{other}", "web"
    assert (await cli("apply", "-f", "-", "--wait", stdin=text_of(second))).code == 0
    app.namespace = other
    assert await app.helm_releases() == ["web"]
