"""The values that one cluster gets."""

import json

import pytest

from entities.fleet_releases.spec import FleetReleaseSpec, FleetSecrets, ValuesOverride
from entities.fleet_releases.values import ClusterValues, MissingLabel
from tests.support.components.charts import build_chart, offline_helm


def values_of(base, *overrides, **secrets):
    spec = FleetReleaseSpec(chart_repo_url="", chart_name="", release_name="")
    spec.overrides = [ValuesOverride(cluster_selector=it, values={}) for it, _ in overrides]
    layers = [values for _, values in overrides]
    return ClusterValues(spec, FleetSecrets(values=base, override_values=layers, **secrets))


@pytest.mark.parametrize("label", ["true", "1.30", "010", "null", ""])
def test_a_label_stays_text(label):
    values = values_of({}, values_yaml="a: ${cluster.labels.example.com/v}")
    assert values.of("c", {"example.com/v": label}) == {"a": label}


def test_a_missing_label_matters_only_where_it_is_used():
    values = values_of({"a": "${cluster.labels.zone}"}, ("env=dev", {"a": "none"}))
    assert values.of("c", {"env": "dev"}) == {"a": "none"}
    with pytest.raises(MissingLabel, match="zone"):
        values.of("c", None)


def test_only_labels_that_change_the_values_change_the_variant():
    values = values_of({"a": "${cluster.labels.zone}"}, ("env=prod", {"b": 1}))
    usual = values.variant({"zone": "a", "env": "dev"})
    others = ({"zone": "a", "env": "test"}, {"zone": "b"}, {"zone": "a", "env": "prod"})
    assert [values.variant(each) == usual for each in others] == [True, False, False]


@pytest.mark.slow
async def test_layers_merge_as_helms_files_do(tmp_path):
    layers = [
        {"map": {"a": 1, "b": 1}, "list": [1, 2], "shape": {"a": 1}, "back": None},
        {"map": {"b": 2, "own": None}, "list": [3], "shape": 1},
        {"shape": {"b": 2}, "back": {"c": 3}},
    ]
    template = {"all.yaml": "values: {{ toJson .Values }}"}
    chart = tmp_path / "chart.tgz"
    chart.write_bytes(build_chart("c", "1.0.0", template, "map: {own: 1}\nback: {own: 1}\n"))

    async def rendered(*files):
        for at, each in enumerate(files):
            (tmp_path / f"{at}.json").write_text(json.dumps(each))
        flags = [f"--values={tmp_path}/{at}.json" for at in range(len(files))]
        return await offline_helm(tmp_path, "template", chart, *flags)

    ours = values_of(layers[0], *(("", each) for each in layers[1:])).of("c", None)
    assert await rendered(ours) == await rendered(*layers)
