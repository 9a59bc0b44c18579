"""Packs a chart's folder with the files that `helm package` takes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from adapters.charts.tarball import pack
from app.cli.manifests.local_files import LocalFiles, decoded
from entities.charts.uploads import (
    MAX_UNPACKED_BYTES,
    MAX_UPLOAD_BYTES,
    MAX_UPLOAD_FILES,
    TOO_LARGE,
)
from entities.errors import StartupError

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_ALWAYS_IGNORED = "templates/.?*"
_MEMBER = r"(?:\\.|[^\\\]-])"
_TOKEN = re.compile(rf"\\.|\[\^?(?:{_MEMBER}(?:-{_MEMBER})?)+\]|.")


@dataclass(frozen=True)
class _Rule:
    """A line of `.helmignore`. As in Helm, a negated one ignores all that it does not match."""

    pattern: re.Pattern[str]
    is_negated: bool
    is_for_folders: bool
    is_for_paths: bool

    def ignores(self, path: str, is_folder: bool) -> bool:
        subject = path if self.is_for_paths else path.rpartition("/")[2]
        matches = (is_folder or not self.is_for_folders) and self.pattern.fullmatch(subject)
        return bool(matches) != self.is_negated


def packed_chart(files: LocalFiles, path: Path) -> bytes:
    """An archive is taken as it is."""
    if not path.is_dir():
        archive = files.read(path)
    elif not (path / "Chart.yaml").exists():
        raise StartupError(f"{path} has no Chart.yaml, so it is not a Helm chart.")
    else:
        archive = pack("chart", _contents(files, path))
    if len(archive) > MAX_UPLOAD_BYTES:
        raise StartupError(f"{path} {TOO_LARGE}.")
    return archive


def _contents(files: LocalFiles, folder: Path) -> dict[str, bytes]:
    contents, size = {}, 0
    for name in _names(files, folder, "", _rules(files, folder / ".helmignore"), ()):
        data = files.read(folder / name, MAX_UNPACKED_BYTES)
        contents[name], size = data.removeprefix(_BYTE_ORDER_MARK), size + len(data)
        if size > MAX_UNPACKED_BYTES or len(contents) > MAX_UPLOAD_FILES:
            raise StartupError(
                f"{folder} holds more than {MAX_UNPACKED_BYTES // 2**20} MiB or "
                f"{MAX_UPLOAD_FILES:,} files. Leave some out with .helmignore."
            )
    return contents


def _names(
    files: LocalFiles, folder: Path, prefix: str, rules: list[_Rule], above: tuple[Path, ...]
) -> Iterator[str]:
    """Links are followed."""
    if (real := files.allowed(folder).resolve()) in above:
        raise StartupError(f"{folder} is a link to a folder that holds it.")
    try:
        entries = sorted(each.name for each in folder.iterdir())
    except OSError as error:
        raise StartupError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        name, is_folder = prefix + entry, (folder / entry).is_dir()
        if _is_no_subchart(name) or any(rule.ignores(name, is_folder) for rule in rules):
            continue
        if "\\" in entry or not entry.isprintable():
            raise StartupError(f"{folder} holds {entry!r}, which a chart cannot. Rename it.")
        if is_folder:
            yield from _names(files, folder / entry, f"{name}/", rules, (*above, real))
        else:
            yield name


def _is_no_subchart(name: str) -> bool:
    return re.fullmatch(r"(charts/[^/]+/)*charts/[_.][^/]*", name) is not None


def _rules(files: LocalFiles, path: Path) -> list[_Rule]:
    lines = decoded(str(path), files.read(path)).split("\n") if path.exists() else []
    rules = []
    for number, line in enumerate([*map(str.strip, lines), _ALWAYS_IGNORED], 1):
        if line and not line.startswith("#"):
            try:
                rules.append(_rule(line))
            except (ValueError, re.error):
                raise StartupError(
                    f"{path}:{number}: is not a pattern that Helm takes, which has no `**`."
                ) from None
    return rules


def _rule(line: str) -> _Rule:
    if "**" in line:
        raise ValueError
    glob = line.removeprefix("!").removesuffix("/")
    pattern = "".join(map(_translated, _TOKEN.findall(glob.removeprefix("/"))))
    return _Rule(re.compile(pattern), line.startswith("!"), line.endswith("/"), "/" in glob)


def _translated(token: str) -> str:
    """One part of a pattern of Go's `filepath.Match`."""
    if token in ("[", "\\"):
        raise ValueError
    if token.startswith("["):
        start = "[^" if token.startswith("[^") else "["
        members = re.findall(r"\\.|.", token[len(start) : -1])
        return start + "".join(it if it == "-" else re.escape(it[-1]) for it in members) + "]"
    return {"*": "[^/]*", "?": "[^/]"}.get(token) or re.escape(token[-1])
