import json

import pytest

from adapters.versions import read_versions
from entities.errors import StartupError

PARTS = {
    "release": "1.40.1",
    "k3s": "v1.40.0+k3s2",
    "etcd": "3.9.0-0",
    "coredns": "v1.20.0",
    "pause": "3.11",
    "kubeadmApiVersion": "kubeadm.k8s.io/v1beta4",
}
SERIES = {"series": "1.40", "endOfLife": "2028-10-28", "isDefault": True, "components": PARTS}


def table_of(directory, *versions):
    (path := directory / "versions.yaml").write_text(json.dumps({"versions": versions}))
    return read_versions(path)


def test_an_operators_table_replaces_the_built_in_one(tmp_path):
    table = table_of(tmp_path, SERIES)
    assert (list(table.built), table.end_of_life("v1.36.5")) == (["1.40"], None)


@pytest.mark.parametrize(
    ("versions", "words"),
    [
        ([SERIES | {"isDefault": False}], "exactly one series"),
        ([SERIES | {"components": PARTS | {"kubeadmApiVersion": "v1"}}], "can write"),
        ([SERIES, SERIES], "twice"),
        ([SERIES | {"endOfLife": "soon"}], "versions.0.endOfLife"),
        ([SERIES | {"component": {}}], "versions.0.component"),
        ([SERIES | {"components": PARTS | {"release": "1.41.0"}}], "not of the series 1.40"),
        ([SERIES | {"components": PARTS | {"etcd": "3.9; id"}}], "versions.0.components.etcd"),
    ],
)
def test_a_mistake_stops_the_start_and_is_named(tmp_path, versions, words):
    with pytest.raises(StartupError, match=words):
        table_of(tmp_path, *versions)


def test_a_missing_file_names_the_setting(tmp_path):
    with pytest.raises(StartupError, match="FLEETGRAPH_VERSIONS"):
        read_versions(tmp_path / "none")
