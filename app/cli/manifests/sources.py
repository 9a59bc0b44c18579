"""Files, folders and standard input as text, however an editor or a shell has encoded them."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from entities.errors import StartupError

STDIN = "-"
_SUFFIXES = (".yaml", ".yml", ".json")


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
    # YAML and JSON detect encodings alike: by a byte order mark, or by the zero bytes.
    encoding = json.detect_encoding(data)
    try:
        return Source(shown, data.decode(encoding))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise StartupError(f"{shown}:{line}: is not valid Unicode. Save it as UTF-8.") from None


def read_manifests(names: Sequence[str], *, recursive: bool) -> list[Source]:
    """A file that is named twice is read once."""
    files: dict[object, str] = {}
    for name in names:
        is_folder = name != STDIN and Path(name).is_dir()
        for each in _manifests_in(Path(name), recursive) if is_folder else [name]:
            files.setdefault(each if each == STDIN else Path(each).absolute(), each)
    return [read_source(each) for each in files.values()]


def _manifests_in(folder: Path, recursive: bool) -> list[str]:
    found = [
        str(path)
        for path in sorted(folder.glob("**/*" if recursive else "*"))
        if path.suffix.lower() in _SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        advice = "" if recursive else " Add -R to look in its folders."
        raise StartupError(f"{folder} holds no .yaml, .yml or .json file.{advice}")
    return found
