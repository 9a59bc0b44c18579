"""The files that a manifest's `spec` names. The server never reads a path.

Each path is replaced by what it names, on the same line, so the server's line numbers stay right.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from app.cli.client.api import Json
from app.cli.manifests.local_files import LocalFiles, yaml_files_in
from entities.errors import BadInput, StartupError, Violation
from entities.manifests.files import manifests_in
from entities.releases.values import check_values_yaml, layered, values_file
from entities.yaml.located import ManifestReader
from entities.yaml.reader import YamlError

_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_PARTS_OF_A_CHART = (
    *("Chart.yaml", "values.yaml", "values.schema.json"),
    *("charts", "crds", "templates"),
)
_ANCHOR = re.compile(r"(&\S+ +)?")


def _values_file(files: LocalFiles, path: Path) -> Json:
    return {"text": files.checked_text(path, check_values_yaml)}


def _chart(files: LocalFiles, path: Path) -> Json:
    from app.cli.manifests.chart_folders import packed_chart

    return {"archive": b64encode(packed_chart(files, path)).decode()}


def _objects(files: LocalFiles, path: Path) -> Json:
    """Of a file, or of a folder and those in it."""
    from entities.charts.plain_manifests import check_manifests, plain_manifests

    if not path.is_dir():
        return {"text": files.checked_text(path, check_manifests)}
    inner = yaml_files_in(path, recursive=True)
    return {"text": layered(files.checked_text(each, plain_manifests) for each in inner)}


_READERS: dict[str, Callable[[LocalFiles, Path], Json]] = {
    "valuesFiles": _values_file,
    "localChart": _chart,
    "manifestFiles": _objects,
}


class _Placed(str):
    """A scalar that knows its marks in the text."""

    marks: tuple[Any, Any]


@dataclass(frozen=True)
class _Mention:
    key: str
    path: str
    start: tuple[int, int]
    end: tuple[int, int]


class _MentionReader(ManifestReader):
    def _scalar(self, event: Any) -> Any:
        if isinstance(value := super()._scalar(event), str):
            value = _Placed(value)
            value.marks = event.start_mark, event.end_mark
        return value

    def mentions(self, text: str) -> Iterator[_Mention]:
        for manifest in manifests_in(self, "", text):
            if not (manifest.kind and isinstance(spec := manifest.content.get("spec"), dict)):
                continue
            for key in _READERS.keys() & spec.keys():
                for each in spec[key] if isinstance(spec[key], list) else [spec[key]]:
                    if isinstance(each, _Placed):
                        yield _Mention(key, str(each), *map(self._position, each.marks))


class NamingManifests:
    """One file of manifests. `folder` is what its paths are relative to."""

    def __init__(self, name: str, text: str, folder: Path) -> None:
        self._name, self._text, self._folder = name, text.removeprefix("\ufeff"), folder

    @cached_property
    def _mentions(self) -> list[_Mention]:
        """An alias repeats its anchor's. Text that is not YAML is left for the server to refuse."""
        if not any(key in self._text for key in _READERS):
            return []
        try:
            found = {each.start: each for each in _MentionReader().mentions(self._text)}
        except YamlError:
            return []
        return [found[start] for start in sorted(found)]

    @property
    def named(self) -> set[Path]:
        """Of a chart around this file only its own parts, since other manifests may be there."""
        paths = {(self._folder / it.path).resolve() for it in self._mentions if _is_path(it)}
        around = {each for each in paths if self._folder.resolve().is_relative_to(each)}
        return (paths - around) | {each / part for each in around for part in _PARTS_OF_A_CHART}

    def with_contents(self) -> str:
        """Raises `BadInput`, whose paths are `FILE:LINE: FIELD`."""
        if not self._mentions:
            return self._text
        text, files = self._text, LocalFiles(self._folder)
        lines = [0, *(each.end() for each in _LINE_BREAK.finditer(text))]
        parts, faults, done = [], [], 0
        for each in self._mentions:
            try:
                start, end = _span(text, lines, each)
                content = {"name": each.path} | _READERS[each.key](files, files.at(each.path))
            except StartupError as error:
                place = f"{self._name}:{each.start[0]}: spec.{each.key}"
                faults.append(Violation(place, str(error)))
            else:
                parts += [text[done:start], values_file(content, None).decode().rstrip("\n")]
                done = end
        BadInput.raise_for(faults)
        return "".join([*parts, text[done:]])


def _is_path(mention: _Mention) -> bool:
    return bool(mention.path) and mention.path.isprintable()


def _span(text: str, lines: list[int], mention: _Mention) -> tuple[int, int]:
    """Of the path as it is written, without its anchor."""
    if _is_path(mention) and mention.start[0] == mention.end[0]:
        start, end = (lines[line - 1] + column - 1 for line, column in (mention.start, mention.end))
        start += len(_ANCHOR.findall(text[start:end])[0])
        if _reads_as(text[start:end], mention.path):
            return start, end
    raise StartupError("must be a path, on one line.")


def _reads_as(written: str, path: str) -> bool:
    try:
        return [each.value for each in ManifestReader().documents(written)] == [path]
    except YamlError:
        return False
