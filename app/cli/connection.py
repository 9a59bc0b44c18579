"""How commands find a server and call its API."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.cli.client.api import ApiClient


def not_empty(value: str | None) -> str | None:
    """An empty value is most likely an unset shell variable, so the default must not be used."""
    if value is not None and not value.strip():
        raise typer.BadParameter("it is empty.")
    return value


UrlOption = Annotated[
    str | None,
    typer.Option(
        "--url",
        envvar="FLEETGRAPH_URL",
        metavar="URL",
        callback=not_empty,
        help="The server. By default that of the last login, or the one on this machine.",
    ),
]
AccountOption = Annotated[
    str | None,
    typer.Option(
        envvar="FLEETGRAPH_ACCOUNT",
        metavar="NAME",
        callback=not_empty,
        help="By default the login's or the token's.",
    ),
]
DataDirOption = Annotated[
    Path | None,
    typer.Option(
        envvar="FLEETGRAPH_DATA_DIR", help="Where logins, and a server's data and keys, are kept."
    ),
]


def connect(url: str | None, account: str | None, data_dir: Path | None) -> "ApiClient":
    from app.cli.client.servers import Server

    return Server(url, data_dir).connect(account)
