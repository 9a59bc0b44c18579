"""What a server prints once it is ready. It goes to standard output, never through the log.

Output that is no terminal is most likely kept, by Docker or systemd, so it gets no token.
The sign-in link works once and soon expires.
"""

import sys

from adapters.mongo.store import Store
from app.settings.settings import Settings
from entities.access.session import LINK_MINUTES
from services.access.sessions import create_link
from services.installation.pause import pause_notice


def local_url(settings: Settings, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    scheme = "https" if settings.tls_cert_file else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def browser_url(settings: Settings) -> str:
    """The public address, or else where the server last listened."""
    if settings.public_url:
        return str(settings.public_url).rstrip("/")
    saved = settings.directory().server_url
    return saved.read_text().strip() if saved.exists() else local_url(settings, settings.port)


def sign_in_link(url: str, code: str) -> str:
    """Browsers send no fragment, so the code reaches no proxy's log."""
    return f"{url}/#code={code}"


def worker_announcement(settings: Settings, port: int, new_token: str | None) -> str:
    lines = [
        "fleetgraph is ready, as a worker: it runs reconcilers and serves no API.",
        f"  Probes: {local_url(settings, port)}/healthz and /readyz",
    ]
    if new_token:
        lines.append(f"  Operator token: {settings.directory().operator_token}")
    return "\n".join(lines + (_showing(new_token) if new_token else []))


async def announcement(settings: Settings, store: Store, new_token: str | None) -> str:
    url, directory = browser_url(settings), settings.directory()
    lines = [
        "fleetgraph is ready.",
        f"  Dashboard:      {url}/",
        f"  GraphiQL:       {url}/graphql",
        f"  Data:           {directory.path}",
    ]
    if directory.operator_token.exists():
        lines.append(f"  Operator token: {directory.operator_token}")
    lines += await pause_notice(store)
    if not new_token:
        return "\n".join([*lines, "", "`fleetgraph token link` prints a link that signs you in."])
    lines += [
        *_showing(new_token),
        "",
        f"Open this link to sign in. It works once, within {LINK_MINUTES} minutes:",
        f"  {sign_in_link(url, await create_link(store, new_token))}",
        "`fleetgraph token link` prints another.",
    ]
    return "\n".join(lines)


def _showing(token: str) -> list[str]:
    if not sys.stdout.isatty():
        return []
    return [
        "",
        "For scripts, the operator token is shown only now:",
        f"  Authorization: Bearer {token}",
    ]
