"""Saved logins: one for each server, in a file that only its owner can read."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from adapters.system.private_files import write_private
from app.server.data_directory import DataDirectory
from entities.errors import StartupError


@dataclass(frozen=True)
class Login:
    token: str = field(repr=False)
    account: str | None = None
    ca_file: str | None = None


@dataclass
class Logins:
    directory: DataDirectory
    by_url: dict[str, Login] = field(default_factory=dict)
    current: str | None = None
    """The server that commands use when none is named."""

    @classmethod
    def load(cls, directory: DataDirectory) -> Self:
        empty = cls(directory)
        try:
            saved = json.loads(empty.path.read_bytes())
            by_url = {url: Login(**login) for url, login in saved["servers"].items()}
            return cls(directory, by_url, saved["current"])
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return empty
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise StartupError(f"{empty.path} is damaged. Delete it and log in again.") from None

    @property
    def path(self) -> Path:
        return self.directory.path / "logins.json"

    def add(self, url: str, login: Login) -> None:
        self.by_url[url], self.current = login, url
        self._save()

    def remove(self, url: str) -> None:
        """No other server becomes the current one, or the next command would go there silently."""
        del self.by_url[url]
        if self.current == url:
            self.current = None
        self._save()

    def _save(self) -> None:
        servers = {url: asdict(login) for url, login in self.by_url.items()}
        self.directory.create()
        write_private(self.path, json.dumps({"current": self.current, "servers": servers}).encode())
