"""How commands find a server and call its API."""

import os
import ssl
from pathlib import Path
from typing import Annotated, Any

import typer

from entities.errors import ApiError, BadInput, StartupError, Unavailable, Violation

UrlOption = Annotated[
    str | None,
    typer.Option(envvar="FLEETGRAPH_URL", help="The server; the one on this machine by default."),
]
AccountOption = Annotated[
    str | None, typer.Option(envvar="FLEETGRAPH_ACCOUNT", help="The token's own by default.")
]
DataDirOption = Annotated[
    Path | None,
    typer.Option(envvar="FLEETGRAPH_DATA_DIR", help="Where the server keeps its data and keys."),
]

_TIMEOUT_SECONDS = 60


class ApiClient:
    def __init__(
        self, url: str, token: str, account: str | None, tls: ssl.SSLContext | None = None
    ) -> None:
        self.url, self.tls = url, tls
        self._headers = {b"Authorization": f"Bearer {token}".encode()}
        if account:
            self._headers[b"X-Account"] = account.encode()

    def call(self, query: str, **variables: Any) -> dict[str, Any]:
        import httpx

        try:
            response = httpx.post(
                f"{self.url}/graphql",
                json={"query": query, "variables": variables},
                headers=self._headers,
                timeout=_TIMEOUT_SECONDS,
                verify=self.tls or True,
                # A proxy has no business with the token of a server on this machine.
                trust_env=httpx.URL(self.url).host not in ("127.0.0.1", "::1", "localhost"),
            )
        except httpx.LocalProtocolError:
            raise StartupError("The token or the account has characters that none has.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            remedy = (
                "If a private CA signed its certificate, name that in FLEETGRAPH_CA_FILE."
                if "CERTIFICATE_VERIFY_FAILED" in str(error)
                else "Start it with `fleetgraph serve`, or name another with --url."
            )
            raise Unavailable(
                f"Cannot reach fleetgraph at {self.url}: {error or type(error).__name__}. {remedy}"
            ) from None
        try:
            body = response.json()
            if body.get("errors"):
                raise _error(body["errors"][0])
            return dict(body["data"])
        except ApiError:
            raise
        except (ValueError, KeyError, AttributeError, TypeError):
            raise Unavailable(
                f"{self.url} answered {response.status_code}, and not as fleetgraph does."
            ) from None


def connect(url: str | None, account: str | None, data_dir: Path | None) -> ApiClient:
    from app import tls
    from app.data_directory import DataDirectory

    directory = DataDirectory.at(data_dir)
    local_url = _saved_text(directory.server_url)
    url = (url or local_url or "http://127.0.0.1:8000").rstrip("/").removesuffix("/graphql")
    token = os.environ.get("FLEETGRAPH_TOKEN", "").strip()
    is_local = url.replace("//localhost:", "//127.0.0.1:") == local_url
    # The saved token belongs to the local server and goes to no other.
    if not token and is_local:
        token = _saved_text(directory.operator_token) or os.environ.get(
            "FLEETGRAPH_BOOTSTRAP_TOKEN", ""
        )
    if not token:
        raise StartupError(
            f"No token for {url}. Set FLEETGRAPH_TOKEN, or for a server on this machine give its "
            f"--data-dir (now {directory.path}); `fleetgraph token create` saves a new token there."
        )
    pinned = tls.saved_certificate(directory) if is_local and url.startswith("https:") else None
    return ApiClient(url, token.strip(), account, tls.client_context(pinned))


def _saved_text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError:
        return None


def _error(entry: dict[str, Any]) -> ApiError:
    details = entry.get("extensions", {})
    if details.get("code") == BadInput.code:
        return BadInput(Violation(**each) for each in details["violations"])
    by_code = {each.code: each for each in ApiError.__subclasses__()}
    return by_code.get(details.get("code"), ApiError)(entry["message"])
