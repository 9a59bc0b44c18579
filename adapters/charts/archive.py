"""Turns an archive or a folder into a chart that is safe to hand to Helm.

Tar readers disagree about crafted archives. So Helm never gets the published bytes: it gets the
files that were checked here, packed anew.
"""

import hashlib
import re
from pathlib import Path
from typing import TypeAlias

import yaml

from adapters.charts import limits
from adapters.charts.tarball import Allowance, pack, shown, unpack
from adapters.charts.values_schema import vet_schema
from adapters.charts.yaml_stream import YamlStream, position
from entities.chart import Chart, ChartError, is_chart_name
from entities.version_range import parse_version

# Helm passes over entries of `charts/` that start with `_` or `.`.
_SUBCHART = r"charts/[^/_.][^/]*"
_SCHEMA = re.compile(rf"({_SUBCHART}/)*values\.schema\.json")
_PACKED_SUBCHART = re.compile(rf"({_SUBCHART}/)*{_SUBCHART}\.tgz")
_MAX_APP_VERSION = 256

_Tree: TypeAlias = dict[str, "bytes | _Tree"]
"""Files by path, with each packed subchart opened."""


def vet_archive(archive: bytes) -> Chart:
    """Raises a permanent `ChartError`. A large chart takes a second: call it off the event loop."""
    allowance = Allowance()
    files = unpack(archive, "the chart's archive", allowance)
    name, version, app_version = _identity(files)
    vetted = _packed(name, _vetted(files, (), allowance))
    return Chart(name, version, app_version, digest_of(archive), vetted)


def pack_chart(directory: Path) -> Chart:
    """Hidden files are left out; `.helmignore` is not read. Times and owners play no part."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    files = {
        path.as_posix(): (directory / path).read_bytes()
        for path in paths
        if not any(part.startswith(".") for part in path.parts)
    }
    name, _, _ = _identity(files)
    return vet_archive(pack(name, files))


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _identity(files: dict[str, bytes]) -> tuple[str, str, str | None]:
    if "Chart.yaml" not in files:
        raise ChartError("there is no Chart.yaml in the chart's folder, so it is not a Helm chart")
    if len(files["Chart.yaml"]) > limits.MIB:
        raise ChartError("the chart's Chart.yaml is larger than 1 MiB; shorten it")
    try:
        found = YamlStream(files["Chart.yaml"]).texts({"name", "version", "appVersion"})
    except yaml.YAMLError as error:
        raise ChartError(
            f"the chart's Chart.yaml is not valid YAML{position(error)}; correct it"
        ) from None
    if not is_chart_name(found.get("name", "")):
        raise ChartError("the chart's Chart.yaml needs a `name` of letters, digits and hyphens")
    if not parse_version(found.get("version", "")):
        raise ChartError("the chart's Chart.yaml needs a `version` such as 1.2.3")
    return found["name"], found["version"], found.get("appVersion", "")[:_MAX_APP_VERSION] or None


def _vetted(files: dict[str, bytes], parents: tuple[str, ...], allowance: Allowance) -> _Tree:
    if len(parents) > limits.ARCHIVE_NESTING:
        raise ChartError(
            f"the chart nests packed subcharts more than {limits.ARCHIVE_NESTING} deep; flatten it"
        )
    tree: _Tree = dict(files)
    for path, content in files.items():
        if _SCHEMA.fullmatch(path):
            vet_schema(content, _label(*parents, path))
        elif _PACKED_SUBCHART.fullmatch(path):
            inner = unpack(content, _label(*parents, path), allowance)
            tree[path] = _vetted(inner, (*parents, path), allowance)
    return tree


def _packed(folder: str, tree: _Tree) -> bytes:
    """Packing is the slow part, so it waits until nothing can be refused."""
    files = {
        path: each if isinstance(each, bytes) else _packed("subchart", each)
        for path, each in tree.items()
    }
    return pack(folder, files)


def _label(*paths: str) -> str:
    return f"the chart's {shown('/'.join(paths))}"
