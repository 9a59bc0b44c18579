"""Single sign-on from a terminal: the browser brings a code back to a loopback port (RFC 8252).

The code is worth nothing without a verifier, which only this process holds.
"""

import secrets
import sys
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from urllib.parse import parse_qsl, urlencode, urlsplit

from app.cli.client.api import ApiClient, Json
from app.cli.client.terminal import note, one_line
from app.cli.exit_codes import TimedOut
from entities.access.accounts import secret_digest
from entities.errors import StartupError, Unauthenticated
from entities.timing import TIMING

_LOOPBACK = "127.0.0.1"


def sign_in(server: ApiClient, provider: str | None, *, open_browser: bool) -> Json:
    """The session's `token` and `expiresAt`."""
    login_url = _login_url(server, provider)
    verifier, answers = secrets.token_urlsafe(32), SimpleQueue[dict[str, str]]()
    challenge = secret_digest(verifier)

    def take(address: str) -> bool:
        parts = urlsplit(address.strip())
        if is_ours := parts.path == f"/{challenge}":
            answers.put(dict(parse_qsl(parts.query)))
        return is_ours

    with _listening(take) as port:
        url = f"{login_url}?{urlencode({'port': port, 'challenge': challenge})}"
        note(f"Sign in at {url}")
        if open_browser:
            # A browser in the terminal, or a slow one, would not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        else:
            note("If the browser is on another machine, paste the address that it ends at:")
            threading.Thread(target=_read_pasted, args=[take], daemon=True).start()
        try:
            answer = answers.get(timeout=TIMING.login_lifetime)
        except Empty:
            raise TimedOut("Nobody signed in in time. Run the command again.") from None
    if "code" not in answer:
        raise Unauthenticated(one_line(answer.get("error", "The sign-in failed.")))
    return dict(server.auth("POST", "token", {"code": answer["code"], "verifier": verifier}))


def _login_url(server: ApiClient, provider: str | None) -> str:
    urls: dict[str, str] = {
        each["loginUrl"].rpartition("/")[2]: each["loginUrl"]
        for each in server.auth("GET", "providers")
    }
    if not urls:
        raise StartupError(f"{server.url} has no single sign-on. Log in with a token.")
    if provider is None and len(urls) == 1:
        (provider,) = urls
    if provider not in urls:
        raise StartupError(one_line(f"Give --provider one of: {', '.join(urls)}."))
    if not urls[provider].startswith(("https://", "http://")):
        raise StartupError(f"{server.url} named something other than a web page to sign in at.")
    return one_line(urls[provider])


def _read_pasted(take: Callable[[str], bool]) -> None:
    # Unbuffered: a buffered read that is still waiting would abort the interpreter at exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
        for line in lines:
            if take(line.decode(errors="replace")):
                return
            note(f"That is not it. The address starts with http://{_LOOPBACK}.")


@contextmanager
def _listening(take: Callable[[str], bool]) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            is_ours = take(self.path)
            self.send_response(HTTPStatus.OK if is_ours else HTTPStatus.NOT_FOUND)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"Close this page and go back to the terminal." if is_ours else b"")

        def log_message(self, *_: object) -> None:
            """The address holds the code."""

    with ThreadingHTTPServer((_LOOPBACK, 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield listener.server_port
        finally:
            listener.shutdown()
