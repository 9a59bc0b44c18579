"""Writing and reading fleet releases. No reconciler runs."""

import pytest

from entities.records.record import MASK
from entities.releases.spec import MASKED_VALUES
from tests.support.api import grants
from tests.support.api.fleet_releases import CREATE, GET, STAGES, UPDATE, fleet_input, steering
from tests.support.api.sample_records import NOWHERE

CHART = {"chartRepoURL": NOWHERE, "chartName": "shop", "clusterSelector": "env"}
PLAIN = {"chartRepoURL": None, "chartName": None}
OBJECT = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
OVERRIDES = [{"clusterSelector": f"env={each}", "values": {"password": each}} for each in "ab"]


def override(values, selector="env=a"):
    return {"overrides": [{"clusterSelector": selector, "values": values}]}


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"clusterSelector": None}, "clusterSelector"),
        ({"clusterSelector": "env in"}, "clusterSelector"),
        ({"chartName": None}, "chartName"),
        ({"values": {"a": ["${cluster.nmae}"]}}, "values"),
        ({"valuesYaml": "a: ${cluster.labels}"}, "valuesYaml"),
        ({"valuesYaml": "a: .inf"}, "valuesYaml"),
        (override({"a": "${cluster.region}"}), "overrides.0.values"),
        (override(MASKED_VALUES), "overrides.0.values"),
        ({"stages": [STAGES[0]] * 2}, "stages"),
        ({"stages": [{"name": "all"}, STAGES[0]]}, "stages"),
        ({"stages": [{"name": "a", "maxConcurrent": 0}]}, "stages.0.maxConcurrent"),
        ({"dependsOn": ["shop"]}, "dependsOn"),
        (PLAIN | {"manifests": OBJECT, "overrides": OVERRIDES}, "overrides"),
    ],
    ids=str,
)
async def test_bad_input_is_named(api, spec, path):
    refusal = await api.refusal(CREATE, r=fleet_input(**CHART | spec))
    assert refusal["paths"] == [f"release.spec.{path}"]


@pytest.mark.parametrize(
    ("change", "revision"),
    [
        ({"values": {"a": 1}}, 2),
        ({"chartVersion": "2"}, 2),
        (override({"password": "other"}), 2),
        ({"overrides": OVERRIDES}, 1),
        ({"stages": STAGES, "clusterSelector": "other", "maxFailures": 1}, 1),
    ],
    ids=str,
)
async def test_only_what_the_clusters_get_makes_a_revision(api, change, revision):
    await api.call(CREATE, r=fleet_input(**CHART, overrides=OVERRIDES))
    updated = await api.one(UPDATE, r=fleet_input(**change))
    assert updated["status"]["rollout"]["revision"] == revision


async def test_members_read_the_values_and_a_mask_keeps_those_of_its_selector(api):
    await api.call(CREATE, r=fleet_input(**CHART, values={"a": "b"}, overrides=OVERRIDES))
    viewer = await api.with_role("viewer")
    masked = (await viewer.one(GET, name="shop"))["spec"]
    assert [it["values"] for it in (masked, *masked["overrides"])] == [MASKED_VALUES] * 3

    reordered = [masked["overrides"][1], *override({"password": MASK, "new": 1})["overrides"]]
    spec = (await api.one(UPDATE, r=fleet_input(values=masked["values"], overrides=reordered)))[
        "spec"
    ]

    assert [it["values"] for it in (spec, *spec["overrides"])] == [
        {"a": "b"},
        {"password": "b"},
        {"password": "a", "new": 1},
    ]


async def test_no_grant_shows_or_steers_one(api):
    await api.call(CREATE, r=fleet_input(**CHART))
    guest = await grants.guest_with(api, role="member", clusterSelector="env")
    assert (await guest.refusal(GET, name="shop"))["code"] == "NOT_FOUND"
    assert (await guest.refusal(steering("pauseRollout")))["code"] == "FORBIDDEN"
    assert (await guest.refusal(CREATE, r=fleet_input("own", **CHART)))["code"] == "FORBIDDEN"


async def test_a_cycle_is_refused(api):
    await api.call(CREATE, r=fleet_input("a", **CHART, dependsOn=["b"]))
    refusal = await api.refusal(CREATE, r=fleet_input("b", **CHART, dependsOn=["a"]))
    assert "makes the cycle" in refusal["message"]
