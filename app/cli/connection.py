"""How commands find a server and call its API."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate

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


Connect = Callable[[], "ApiClient"]


def connect(
    *, url: UrlOption = None, account: AccountOption = None, data_dir: DataDirOption = None
) -> "ApiClient":
    from app.cli.client.servers import Server

    return Server(url, data_dir).connect(account)


def calls_api(command: Callable[Concatenate[Connect, ...], None]) -> Callable[..., None]:
    """Gives a command the options of `connect`, in place of its first parameter."""
    _, *own = signature(command).parameters.values()
    shared = signature(connect).parameters

    @wraps(command)
    def run(**options: Any) -> None:
        server = {name: options.pop(name) for name in shared}
        command(partial(connect, **server), **options)

    parameters = [*own, *shared.values()]
    vars(run)["__signature__"] = Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
