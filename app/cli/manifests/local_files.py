"""Reading the files that a manifest names, and no others.

A manifest may come from a pull request, and `diff` prints values. So a path, with its links
followed, has to stay within the manifest's Git repository, and out of `.git`.
"""

import json
from collections.abc import Callable
from pathlib import Path

from entities.errors import StartupError

MAX_FILE_BYTES = 4 * 2**20
"""More would not fit into a request."""
_SUFFIXES = (".yaml", ".yml", ".json")


def decoded(shown: str, data: bytes) -> str:
    # YAML and JSON detect encodings alike: by a byte order mark, or by the zero bytes.
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise StartupError(f"{shown}:{line}: is not valid Unicode. Save it as UTF-8.") from None


def yaml_files_in(folder: Path, recursive: bool) -> list[Path]:
    found = [
        path
        for path in sorted(folder.glob("**/*" if recursive else "*"))
        if path.suffix.lower() in _SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        advice = "" if recursive else " Add -R to look in its folders."
        raise StartupError(f"{folder} holds no .yaml, .yml or .json file.{advice}")
    return found


class LocalFiles:
    """For the manifests in one folder. Every failure is a `StartupError`."""

    def __init__(self, folder: Path) -> None:
        self._folder, real = folder, folder.resolve()
        repository = next((it for it in (real, *real.parents) if (it / ".git").exists()), None)
        self._roots = [repository] if repository else [real, Path.cwd().resolve()]
        self._bounds = (
            "the manifest's Git repository"
            if repository
            else "both the manifest's folder and the current one"
        )

    def at(self, name: str) -> Path:
        if "://" in name:
            raise StartupError("must be a path, not a URL. Download the file first.")
        return self.allowed(self._folder / name)

    def allowed(self, path: Path) -> Path:
        try:
            real = path.resolve(strict=True)
        except (OSError, RuntimeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "Its links form a loop"
            raise StartupError(f"Cannot read {path}: {cause}.") from None
        inner = [real.relative_to(root) for root in self._roots if real.is_relative_to(root)]
        if not inner:
            raise StartupError(f"{path} lies outside {self._bounds}, so it is not read.")
        if ".git" in inner[0].parts:
            raise StartupError(f"{path} is one of Git's own files, so it is not read.")
        return path

    def read(self, path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
        if not self.allowed(path).is_file():
            raise StartupError(f"{path} is not a file.")
        try:
            with path.open("rb") as file:
                data = file.read(limit + 1)
        except OSError as error:
            raise StartupError(f"Cannot read {path}: {error.strerror}.") from None
        if len(data) > limit:
            raise StartupError(f"{path} is larger than {limit // 2**20} MiB.")
        return data

    def checked_text(self, path: Path, check: Callable[[str], object]) -> str:
        """`check` raises `ValueError`."""
        text = decoded(str(path), self.read(path))
        try:
            check(text)
        except ValueError as error:
            raise StartupError(f"{path} {error}") from None
        return text
