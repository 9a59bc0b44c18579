"""Saved logins, and which server a command calls with which token and CAs.

There is one login for each server, in a file that only its owner can read.
"""

import json
import os
import ssl
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from adapters.system.private_files import write_private
from app.cli.client.api import ApiClient
from app.server import tls
from app.server.data_directory import DataDirectory
from entities.errors import StartupError

TOKEN = "FLEETGRAPH_TOKEN"
_DEFAULT_URL = "http://127.0.0.1:8000"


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


class Server:
    """The named one, else the last that was logged in to, else the one on this machine."""

    def __init__(self, url: str | None, data_dir: Path | None) -> None:
        self._directory = DataDirectory.at(data_dir)
        self.logins = Logins.load(self._directory)
        local_url = _saved_text(self._directory.server_url)
        self.is_known = bool(url or self.logins.current or local_url)
        self.url = _checked(url or self.logins.current or local_url or _DEFAULT_URL)
        self.is_local = local_url in (self.url, self.url.replace("//localhost:", "//127.0.0.1:"))
        if self.is_local:
            # `localhost` may be ::1, where anybody can listen on the same port.
            self.url = str(local_url)
        self.login = self.logins.by_url.get(self.url)

    def connect(self, account: str | None) -> ApiClient:
        """A saved token is only sent to the server that it was saved for."""
        token = os.environ.get(TOKEN, "").strip()
        if not token and self.login:
            token = self.login.token
        if not token and self.is_local:
            token = _operator_token(self._directory)
        if not token:
            raise StartupError(
                f"No token for {self.url}. Run `fleetgraph login URL` or set {TOKEN}. For a server "
                f"on this machine give its --data-dir (now {self._directory.path}); "
                "`fleetgraph token create` saves a new token there."
            )
        return ApiClient(self.url, token, self.account(account), self.trusted(), self.is_local)

    def account(self, named: str | None) -> str | None:
        """The saved account is only used together with the saved token."""
        uses_login = not os.environ.get(TOKEN, "").strip()
        return named or (self.login.account if self.login and uses_login else None)

    def trusted(self, ca_file: Path | None = None) -> ssl.SSLContext | None:
        """None if the system's default CAs are enough."""
        if not self.url.startswith("https:"):
            return None
        if self.is_local:
            return tls.client_context(tls.saved_certificate(self._directory))
        if not ca_file and self.login and self.login.ca_file:
            ca_file = Path(self.login.ca_file)
            return tls.client_context(None) or tls.trusting("The login's CA file", ca_file)
        return tls.trusting("--ca-file", ca_file) if ca_file else tls.client_context(None)


def connect_locally(data_dir: Path | None) -> ApiClient:
    """Connect to that directory's server as its operator, ignoring saved logins."""
    directory = DataDirectory.at(data_dir)
    server = Server(_saved_text(directory.server_url) or _DEFAULT_URL, data_dir)
    token = _operator_token(directory) if server.is_local else ""
    if not token:
        raise StartupError(
            f"{directory.path} holds no operator token. `fleetgraph token create` saves one."
        )
    return ApiClient(server.url, token, None, server.trusted(), is_local=True)


def _checked(url: str) -> str:
    """The text is never repeated: it may be a token that was given by mistake."""
    try:
        parts = urlsplit(url.strip())
        is_plain = parts.port != 0 and not ("@" in parts.netloc or parts.query or parts.fragment)
    except ValueError:
        is_plain = False
    if not (is_plain and parts.scheme in ("http", "https") and parts.hostname):
        raise StartupError(
            "The server's URL must look like https://fleet.example.com, without a user or a query."
        )
    path = parts.path.rstrip("/").removesuffix("/graphql")
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"


def _operator_token(directory: DataDirectory) -> str:
    bootstrap = os.environ.get("FLEETGRAPH_BOOTSTRAP_TOKEN", "")
    return _saved_text(directory.operator_token) or bootstrap.strip()


def _saved_text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError:
        return None
