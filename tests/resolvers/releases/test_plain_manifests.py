"""Plain manifests in place of a chart: what is refused, and who sees them."""

import json

import pytest

from entities.releases.release import RELEASES
from tests.support.api.grants import guest_with
from tests.support.api.limited_releases import record_as_bound
from tests.support.api.manifests import apply, attached, manifest
from tests.support.api.releases import CREATE, UPDATE, release_input

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: marker}\n"
READ = """{ infra_getHelmRelease(clusterName: "prod", name: "web") {
  manifest spec { manifests values chartName }
} }"""


@pytest.fixture(autouse=True)
async def cluster(api):
    await apply(api, attached())


async def send(api, mutation, **spec):
    return (await api.post(mutation, cluster="prod", release=release_input("web", **spec))).text


async def test_they_are_sealed_and_masked_like_values(api, backend):
    release = manifest("HelmRelease", "web", clusterName="prod", spec={"manifests": SECRET})
    result = await apply(api, release)
    viewer = await api.with_role("viewer")

    stored = await backend.store.records(RELEASES, api.account).documents({})
    events = await viewer.nodes("{ infra_listEvents { edges { node { changes { after } } } } }")
    seen = await viewer.one(READ)
    assert "marker" not in str([result, stored, events, seen])
    assert seen["spec"]["manifests"] == "********"
    own = await api.one(READ)
    assert own["spec"]["manifests"] == SECRET
    for exported in (seen["manifest"], own["manifest"]):
        assert (await apply(api, exported))["records"][0]["outcome"] == "unchanged"


async def test_a_guest_cannot_take_over_manifests_that_are_hidden_from_them(api, backend):
    await send(api, CREATE, manifests=SECRET)
    guest = await guest_with(api, clusterNames=["prod"], namespaces=["default"])
    await record_as_bound(backend, api, "prod", "fleetgraph:member:default")

    assert (await guest.one(READ))["spec"]["manifests"] == "********"
    assert "would keep its manifests" in await send(guest, UPDATE, wait=True)


async def test_a_release_moves_between_a_chart_and_manifests(api):
    chart = {"chartRepoURL": "builtin://charts", "chartName": "redis"}
    await send(api, CREATE, **chart, values={"a": 1})

    await send(api, UPDATE, manifests=SECRET)
    assert (await api.one(READ))["spec"]["values"] == {}
    assert "only for a chart" in await send(api, UPDATE, values={"a": 1})
    assert "chartRepoURL: is required" in await send(api, UPDATE, chartName="redis")
    assert "chartName: is required" in await send(api, UPDATE, chartRepoURL="builtin://charts")

    await send(api, UPDATE, **chart)
    assert (await api.one(READ))["spec"] == {"manifests": None, "values": {}, "chartName": "redis"}


ONE_LINE = json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "marker"}})


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"manifests": "# marker\n"}, "holds no object"),
        ({"manifests": "marker"}, "not a Kubernetes object"),
        ({"manifests": f"{SECRET}---\nkind: marker"}, "without a string in apiVersion (line 6"),
        ({"manifests": f"{SECRET}---\n{SECRET}"}, "Secret 'a' twice"),
        ({"manifests": SECRET.replace("marker", "[marker]")}, "not a map of strings"),
        ({"manifests": f"{ONE_LINE}\n{ONE_LINE}"}, "not valid YAML"),
        ({"manifests": "********"}, "no value is stored yet"),
        ({"manifests": SECRET, "chartName": "redis"}, "cannot be combined with a chart"),
        ({"manifestFiles": [{"name": "a.yaml", "text": ""}]}, "a.yaml holds no object"),
        ({"chartRepoURL": "builtin://manifests"}, "manifests: is required"),
    ],
)
async def test_what_is_not_a_list_of_objects_is_refused_without_quoting_it(api, spec, cause):
    answer = await send(api, CREATE, **spec)

    assert cause in answer
    assert "marker" not in answer
