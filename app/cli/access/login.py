"""`fleetgraph login`, `logout` and `whoami`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli.connection import (
    AccountOption,
    Connect,
    DataDirOption,
    calls_api,
    not_empty,
)
from app.cli.options import Format, OutputOption
from entities.errors import ApiError, StartupError

ServerArgument = Annotated[
    str | None,
    typer.Argument(
        envvar="FLEETGRAPH_URL", callback=not_empty, help="The server; the current one by default."
    ),
]
_ME = "{ infra_me { userName accountName role } }"


def login(
    context: typer.Context,
    url: ServerArgument = None,
    ca_file: Annotated[
        Path | None,
        typer.Option(envvar="FLEETGRAPH_CA_FILE", help="A private CA that signed its certificate."),
    ] = None,
    sso: Annotated[
        bool, typer.Option("--sso", help="Sign in through the browser, with single sign-on.")
    ] = False,
    provider: Annotated[
        str | None, typer.Option(metavar="ID", help="Which single sign-on, if there are several.")
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print its address, as over SSH.")
    ] = False,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Save a token for a server, and make that the current one.

    The token comes from a prompt, from standard input or from single sign-on.
    """
    from app.cli.client.api import ApiClient, is_loopback
    from app.cli.client.servers import TOKEN, Login, Server
    from app.cli.client.terminal import note, one_line, say

    # Typer's own complaint would repeat them, and they are most likely a token.
    if context.args:
        raise typer.BadParameter(
            "a token is never an argument. Paste it at the prompt, or pipe it."
        )
    server = Server(url, data_dir)
    if server.url.startswith("http:") and not is_loopback(server.url):
        note(f"Warning: {server.url} is not https, so the token travels unencrypted.")
    trusted, until = server.trusted(ca_file), ""
    if sso or provider or no_browser:
        from app.cli.access.browser_login import sign_in

        anonymous = ApiClient(server.url, "", None, trusted, server.is_local)
        session = sign_in(anonymous, provider, open_browser=not no_browser)
        token, until = session["token"], f", until {session['expiresAt']}"
    else:
        token = _read_token(server.url)
    me = ApiClient(server.url, token, account, trusted, server.is_local).one(_ME)
    kept = server.login.ca_file if server.login else None
    server.logins.add(
        server.url, Login(token, account, str(ca_file.absolute()) if ca_file else kept)
    )
    who = f"{me['userName']}, {me['role']} in the account {me['accountName']}"
    say(one_line(f"Logged in to {server.url} as {who}{until}."))
    if os.environ.get(TOKEN):
        note(f"{TOKEN} is set, and is used instead for as long as it is.")


def logout(url: ServerArgument = None, data_dir: DataDirOption = None) -> None:
    """Forget a server's login.

    A single sign-on ends, with its kubeconfigs. A token and its kubeconfigs work until revoked.
    """
    from app.cli.client.api import ApiClient
    from app.cli.client.servers import Server
    from app.cli.client.terminal import note, say
    from entities.access.session import SESSION_PREFIX, TOKEN_COOKIE

    server = Server(url, data_dir)
    if server.login:
        server.logins.remove(server.url)
    if server.login and server.login.token.startswith(SESSION_PREFIX):
        try:
            api = ApiClient(server.url, "", None, server.trusted(), server.is_local)
            api.auth("DELETE", "session", cookie=f"{TOKEN_COOKIE}={server.login.token}")
            note("The sign-in has ended, with any kubeconfigs that it issued.")
        except (ApiError, StartupError) as error:
            note(f"Warning: the sign-in and its kubeconfigs work until they expire. {error}")
    say(f"{'Logged out of' if server.login else 'Not logged in to'} {server.url}.")


@calls_api
def whoami(connect: Connect, output: OutputOption = Format.TABLE) -> None:
    """Show the server, subject, account, role and token that commands use."""
    from app.cli.access.tokens import print_caller

    print_caller(connect(), output)


def _read_token(url: str) -> str:
    from app.cli.manifests.sources import STDIN, read_source

    if sys.stdin.isatty():
        from getpass import getpass

        text = getpass(f"Token for {url}: ")
    else:
        text = read_source(STDIN).text
    words = text.strip().removeprefix("Bearer ").split()
    if len(words) != 1:
        raise StartupError("Expected one token, and nothing else, at the prompt or on stdin.")
    return words[0]
