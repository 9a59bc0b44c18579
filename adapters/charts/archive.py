"""Turns an archive or a folder into a chart that is safe to hand to Helm.

Tar readers disagree about crafted archives. So Helm never gets the published bytes: it gets the
files that were checked here, packed anew.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import yaml

from adapters.charts import limits
from adapters.charts.schemas.references import is_self_contained
from adapters.charts.tarball import Allowance, pack, shown, unpack
from entities.charts.chart import Chart, ChartError, is_chart_name
from entities.charts.version_range import parse_version
from entities.yaml.stream import YamlStream, position

# Helm ignores entries of `charts/` that start with `_` or `.`.
_SUBCHART = r"charts/[^/_.][^/]*"
_SCHEMA = re.compile(rf"({_SUBCHART}/)*values\.schema\.json")
_PACKED_SUBCHART = re.compile(rf"({_SUBCHART}/)*{_SUBCHART}\.tgz")
_MAX_APP_VERSION = 256

_Tree: TypeAlias = dict[str, "bytes | _Tree"]
"""Files by path, with each packed subchart opened."""


@dataclass(frozen=True, repr=False)
class SchemaFile:
    """A `values.schema.json` that Helm must not see as it is."""

    path: tuple[str, ...]
    """The paths of the packed subcharts that hold it, then its own path."""
    content: bytes

    @property
    def label(self) -> str:
        return _label(*self.path)

    @property
    def is_in_subchart(self) -> bool:
        return self.path != ("values.schema.json",)


def vet_archive(archive: bytes) -> Chart:
    """For a chart that needs nothing from outside."""
    if isinstance(outcome := repacked(archive, {}), Chart):
        return outcome
    raise ChartError(f"{outcome[0].label} is not valid JSON, or not self-contained; correct it")


def repacked(
    archive: bytes, schemas: Mapping[SchemaFile, bytes] | None
) -> Chart | list[SchemaFile]:
    """The chart, or the schema files still missing from `schemas`. With None, all are left out.

    Raises a permanent `ChartError`. A large chart takes a second: call it off the event loop.
    """
    vetting = _Vetting(schemas)
    files = unpack(archive, "the chart's archive", vetting.allowance)
    name, version, app_version = identity_in(files)
    tree = vetting.vetted(files, ())
    if vetting.unreplaced:
        return sorted(vetting.unreplaced, key=lambda each: each.is_in_subchart)
    return Chart(name, version, app_version, digest_of(archive), _packed(name, tree))


def pack_chart(directory: Path) -> Chart:
    """Hidden files are left out; `.helmignore` is not read. Times and owners play no part."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    files = {
        path.as_posix(): (directory / path).read_bytes()
        for path in paths
        if not any(part.startswith(".") for part in path.parts)
    }
    name, _, _ = identity_in(files)
    return vet_archive(pack(name, files))


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def identity_in(files: dict[str, bytes]) -> tuple[str, str, str | None]:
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


class _Vetting:
    def __init__(self, schemas: Mapping[SchemaFile, bytes] | None) -> None:
        self._schemas = schemas
        self.allowance = Allowance()
        self.unreplaced: list[SchemaFile] = []

    def vetted(self, files: dict[str, bytes], parents: tuple[str, ...]) -> _Tree:
        if len(parents) > limits.ARCHIVE_NESTING:
            raise ChartError(
                f"the chart nests packed subcharts more than {limits.ARCHIVE_NESTING} deep; "
                "flatten it"
            )
        tree: _Tree = {}
        for path, content in files.items():
            if _PACKED_SUBCHART.fullmatch(path):
                inner = unpack(content, _label(*parents, path), self.allowance)
                tree[path] = self.vetted(inner, (*parents, path))
            elif not _SCHEMA.fullmatch(path):
                tree[path] = content
            elif self._schemas is not None:
                file = SchemaFile((*parents, path), content)
                if file in self._schemas or is_self_contained(content):
                    tree[path] = self._schemas.get(file, content)
                else:
                    self.unreplaced.append(file)
        return tree


def _packed(folder: str, tree: _Tree) -> bytes:
    """Packing is slow, so it runs only after every check has passed."""
    files = {
        path: each if isinstance(each, bytes) else _packed("subchart", each)
        for path, each in tree.items()
    }
    return pack(folder, files)


def _label(*paths: str) -> str:
    return f"the chart's {shown('/'.join(paths))}"


@dataclass(frozen=True)
class Published:
    """An archive as its repository or registry serves it."""

    version: str | None
    """As the repository spells it. None for a chart that was found by its digest alone."""
    archive: bytes = field(repr=False)
    manifest_digests: tuple[str, ...] = ()
    remark: str = ""

    @property
    def digests(self) -> tuple[str, ...]:
        """Its own digest, then those of the OCI manifests that lead to it."""
        return digest_of(self.archive), *self.manifest_digests
