"""`diff` with a viewer's token, for a release that is deployed on a real API server."""

import json

import pytest

from tests.support.api.releases import CLUSTER
from tests.support.components.charts import build_chart

pytestmark = pytest.mark.slow

SECRET = "marker-secret"
SHOWS_WHAT_IT_GETS = """\
{{ $found := lookup "v1" "Secret" .Release.Namespace "" }}
{{ fail (printf "values %s, found %s" (toJson .Values) (toJson $found)) }}
"""


@pytest.fixture
async def send(app, cli, live_api):
    def run(command, *flags, **spec):
        metadata = {"name": app.name, "namespace": app.namespace}
        manifest = {"kind": "HelmRelease", "clusterName": CLUSTER, "metadata": metadata}
        text = json.dumps(manifest | {"spec": app.input()["spec"] | spec})
        return cli(command, "-f", "-", "--set", "shop", *flags, stdin=text)

    return run


@pytest.fixture
async def as_viewer(live_api, monkeypatch):
    viewer = await live_api.with_role("viewer")
    return lambda: monkeypatch.setenv("FLEETGRAPH_TOKEN", viewer.token)


async def test_a_chart_gets_neither_the_cluster_nor_stored_values(app, send, as_viewer, chart_repo):
    chart_repo.publish(build_chart(f"{app.chart}-shows", "1.0.0", {"a.yaml": SHOWS_WHAT_IT_GETS}))
    shows = {"chartName": f"{app.chart}-shows", "chartVersion": "1.0.0"}
    assert (await send("apply", "--wait", values={"greeting": SECRET})).code == 0
    as_viewer()

    same = await send("diff", values={"greeting": SECRET})
    own = await send("diff", values={"greeting": "mine"}, **shows)
    masked = [
        await send("diff", values=each, **shows) for each in ("********", {"greeting": "********"})
    ]
    missing = await send("diff", chartVersion="9.9.9")

    assert same.code == 0
    assert same.lines == [f"? helmrelease/web in {CLUSTER}", "    ? spec.values: not compared"]
    assert "of the chart renders" in same.err
    assert "Nothing was compared with a cluster" in same.err
    assert 'values {"greeting":"mine"}, found {}' in own.err
    for each in masked:
        assert each.code == 4
        assert "some values are not in the manifest" in each.err
        assert SECRET not in each.out + each.err
    assert (missing.code, "9.9.9" in missing.err) == (1, True)
    assert (await send("apply")).code == 1


async def test_a_stored_login_is_not_used(send, as_viewer, chart_repo):
    private = {"chartRepoURL": chart_repo.private_url}
    login = {"username": chart_repo.username, "password": chart_repo.password}
    assert (await send("apply", "--wait", repoCredentials=login, **private)).code == 0
    requests = len(chart_repo.requests)

    asked = await send("diff", "--read-only", **private)
    as_viewer()
    masked = await send("diff", repoCredentials=login | {"password": "********"}, **private)

    assert "takes a stored login" in asked.err
    assert "takes a stored login" in masked.err
    assert len(chart_repo.requests) == requests
    assert "of the chart renders" in (await send("diff", repoCredentials=login, **private)).err
