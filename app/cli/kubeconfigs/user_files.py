"""The user's own kubeconfig files, chosen and locked as kubectl does it."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from adapters.kubernetes.local_kubeconfig import listed_paths, text_of
from adapters.system.private_files import write_private
from app.cli.client.api import Json
from app.cli.client.formats import as_json, as_yaml
from entities.clusters.kubeconfig import read_kubeconfig
from entities.errors import BadInput, StartupError
from entities.yaml.helm import read_documents
from entities.yaml.reader import YamlError
from entities.yaml.text import TextReader

_LOCK_SECONDS = 10


@dataclass
class UserFile:
    path: Path
    config: Json
    is_json: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.exists() and not path.is_file():
            raise StartupError(f"{path} is not a regular file. Change KUBECONFIG, or use -o.")
        text = text_of(path) if path.exists() else ""
        try:
            read_kubeconfig(text)
            # kubectl skips a second document and the first of two equal keys, as in files that
            # were joined with `cat`. Writing back what it reads would lose their credentials.
            count = len(list(TextReader(numbers_as_text=True).documents(text)))
            # Helm and kubectl read YAML with the same library.
            documents = [each.value for each in read_documents(text)]
        except (BadInput, YamlError) as error:
            raise StartupError(f"Nothing was merged, because of {path}: {error}") from None
        if count > 1:
            raise StartupError(f"Nothing was merged: {path} holds several YAML documents.")
        config = documents[0] if documents else {"apiVersion": "v1", "kind": "Config"}
        return cls(path, config, is_json=text.lstrip().startswith("{"))

    def write(self) -> None:
        text = as_json(self.config) if self.is_json else as_yaml([self.config])
        write_private(self.path.resolve(), text.encode())


@dataclass
class UserFiles:
    files: list[UserFile]

    @classmethod
    def read(cls) -> Self:
        return cls([UserFile.read(path) for path in _paths()])

    @classmethod
    @contextmanager
    def edited(cls) -> Iterator[Self]:
        """Writes the files that the block has changed."""
        try:
            with _locked(_paths()[0]):
                found = cls.read()
                before = [json.dumps(each.config) for each in found.files]
                yield found
                for file, old in zip(found.files, before, strict=True):
                    if json.dumps(file.config) != old:
                        file.write()
        except OSError as error:
            raise StartupError(f"Cannot write {error.filename}: {error.strerror}.") from None

    @property
    def current_context(self) -> str | None:
        return next(filter(None, (each.config.get("current-context") for each in self.files)), None)

    def entries(self, kind: str) -> dict[str, tuple[Json, Path]]:
        """The items under `clusters`, `users` or `contexts`, by name. The first file wins."""
        return {
            str(item.get("name")): (item, file.path)
            for file in reversed(self.files)
            for item in file.config.get(f"{kind}s") or ()
        }

    def add(self, kind: str, item: Json) -> Path:
        config = self.files[0].config
        config[f"{kind}s"] = config.get(f"{kind}s") or []
        config[f"{kind}s"].append(item)
        return self.files[0].path


def _paths() -> list[Path]:
    """New entries go into the first: the first listed file that exists, or else the last listed."""
    listed = listed_paths()
    distinct = {path.resolve(): path for path in listed if path.exists()}
    return list(distinct.values()) or listed[-1:]


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """kubectl's own lock, so that no change of its or ours is lost."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock, deadline = Path(f"{path}.lock"), time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            lock.touch(mode=0o600, exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise StartupError(f"{lock} exists. If no kubectl runs, delete it.") from None
            time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)
