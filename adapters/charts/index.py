"""What a repository's `index.yaml` says of each chart version, and nothing more."""

import time
from typing import IO, NamedTuple, TypeAlias

import yaml

from adapters.charts import limits
from entities.charts.chart import ChartError
from entities.yaml.stream import JsonAsYaml, YamlStream, is_json, position

_FIELDS = frozenset({"version", "urls", "digest"})
_VERSIONS_BETWEEN_PAUSES = 5


class Listing(NamedTuple):
    url: str
    digest: str


Index: TypeAlias = dict[str, dict[str, Listing]]
"""By chart name, then by version."""


def parse_index(file: IO[bytes], repo_url: str) -> Index:
    index, where = None, ""
    try:
        stream = YamlStream(JsonAsYaml(file) if is_json(file) else file)
        for key in stream.keys():  # noqa: SIM118
            if key == "entries":
                index = _entries(stream, repo_url)
            else:
                stream.skip()
    except yaml.YAMLError as error:
        index, where = None, position(error)
    if index is None:
        raise ChartError(
            f"the index.yaml of {repo_url} is not a valid chart index{where}; give the URL that "
            "`helm repo add` takes, or an oci:// one for a registry"
        )
    return index


def _entries(stream: YamlStream, repo_url: str) -> Index:
    index: Index = {}
    count = 0
    for name in stream.keys():  # noqa: SIM118
        versions = index.setdefault(name, {})
        _require_room(len(index), repo_url)
        for _ in stream.items():
            found = stream.texts(_FIELDS)
            if found.get("version") and found.get("urls"):
                listing = Listing(found["urls"], found.get("digest", ""))
                versions.setdefault(found["version"], listing)
            count += 1
            _require_room(count, repo_url)
            if count % _VERSIONS_BETWEEN_PAUSES == 0:
                # Releases the GIL, which the event loop needs back after each system call.
                time.sleep(1e-5)
    return index


def _require_room(count: int, repo_url: str) -> None:
    if count > limits.INDEX_VERSIONS:
        raise ChartError(
            f"the index.yaml of {repo_url} lists more than {limits.INDEX_VERSIONS:,} charts or "
            "versions; use a smaller repository"
        )
