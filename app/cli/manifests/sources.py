"""Files, folders and standard input as text, however an editor or a shell has encoded them."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.manifests.local_files import decoded, yaml_files_in
from app.cli.manifests.mistakes import refusal
from entities.errors import BadInput, StartupError, Violation

if TYPE_CHECKING:
    from app.cli.manifests.named_files import NamingManifests

STDIN = "-"


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False)


def read_source(name: str) -> Source:
    shown = "<stdin>" if name == STDIN else name
    try:
        data = sys.stdin.buffer.read() if name == STDIN else Path(name).read_bytes()
    except OSError as error:
        raise StartupError(f"Cannot read {shown}: {error.strerror}.") from None
    return Source(shown, decoded(shown, data))


def read_manifests(
    names: Sequence[str], *, recursive: bool, with_contents: bool = True
) -> list[Source]:
    """A file that is named twice is read once. One that a manifest names is no manifest itself.

    `with_contents` puts those files into the manifests that name them.
    """
    # Commands that read no manifest need no YAML parser.
    from app.cli.manifests.named_files import NamingManifests

    files: dict[object, str] = {}
    for name in names:
        is_folder = name != STDIN and Path(name).is_dir()
        for each in map(str, yaml_files_in(Path(name), recursive)) if is_folder else [name]:
            files.setdefault(each if each == STDIN else Path(each).absolute(), each)
    sources = {each: read_source(each) for each in files.values()}
    naming = {
        each: NamingManifests(it.name, it.text, Path(each).parent) for each, it in sources.items()
    }
    if named := {path for each in naming.values() for path in each.named}:
        sources = {
            each: it
            for each, it in sources.items()
            if each in names or naming[each].named or not _is_in(each, named)
        }
    if not with_contents:
        return list(sources.values())
    return _with_contents([(it.name, naming[each]) for each, it in sources.items()])


def _is_in(name: str, places: set[Path]) -> bool:
    path = Path(name).resolve()
    return not places.isdisjoint((path, *path.parents))


def _with_contents(files: list[tuple[str, "NamingManifests"]]) -> list[Source]:
    sources: list[Source] = []
    mistakes: list[Violation] = []
    for name, each in files:
        try:
            sources.append(Source(name, each.with_contents()))
        except BadInput as error:
            mistakes += error.violations
    if mistakes:
        raise refusal(mistakes)
    return sources
