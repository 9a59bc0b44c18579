"""Reads the table of Kubernetes versions: the built-in one, or an operator's."""

from pathlib import Path

from adapters.system.operators_file import stopping_the_start
from entities.validation import validated
from entities.versions.table import VersionTable
from entities.yaml.text import read_yaml

BUILT_IN = Path(__file__).with_name("versions.yaml")


def read_versions(path: Path | None = None) -> VersionTable:
    path = path or BUILT_IN
    with stopping_the_start("version table", path, "FLEETGRAPH_VERSIONS"):
        return validated(VersionTable, read_yaml(path.read_text(encoding="utf-8-sig")) or {})
