"""`fleetgraph token`: `create` and `link` go to the database itself, the others to the API."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.connection import (
    Connect,
    DataDirOption,
    calls_api,
    not_empty,
)
from app.cli.options import Format, OutputOption
from entities.errors import StartupError

if TYPE_CHECKING:
    from app.settings.settings import Settings
    from entities.access.accounts import TokenIn

app = typer.Typer(help="Create, list and revoke API tokens.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Option(help="The subject that the token acts as.")] = "operator",
    role: Annotated[
        str | None, typer.Option(help="guest, viewer, member or admin. Without it: an operator.")
    ] = None,
    account: Annotated[str, typer.Option(help="The token's account.")] = "default",
    expires_in_seconds: Annotated[int | None, typer.Option(help="The token's lifetime.")] = None,
    data_dir: DataDirOption = None,
) -> None:
    """Print a new token. Run it on the server's machine; the server need not be running.

    An operator token that does not expire is also saved for the local command line.
    """
    import asyncio

    from adapters.system.private_files import write_private
    from adapters.system.user import acting_as
    from app.cli.installation.database import servers_settings
    from entities.access.accounts import Role, TokenIn
    from entities.validation import validated

    settings = servers_settings(data_dir)
    wanted = validated(
        TokenIn,
        {
            "name": name,
            "role": role or Role.ADMIN,
            "accountName": account,
            "expiresInSeconds": expires_in_seconds,
        },
    )
    secret = asyncio.run(_issue(settings, wanted, operator=role is None))
    typer.echo(secret)
    if role is None and expires_in_seconds is None:
        saved = settings.directory().operator_token
        with acting_as(settings.directory().other_owner()):
            write_private(saved, f"{secret}\n".encode())
        typer.echo(f"Saved in {saved}. Earlier tokens work until they are revoked.", err=True)


@app.command()
def link(data_dir: DataDirOption = None) -> None:
    """Print a link that signs in to the dashboard once.

    It signs in as the token in FLEETGRAPH_TOKEN, or else as the saved operator token.
    """
    import asyncio

    from app.cli.installation.database import servers_settings
    from app.server.announcement import browser_url, sign_in_link
    from entities.access.session import LINK_MINUTES

    settings = servers_settings(data_dir)
    typer.echo(sign_in_link(browser_url(settings), asyncio.run(_link_code(settings))))
    typer.echo(f"It works once, within {LINK_MINUTES} minutes.", err=True)


@app.command("list")
@calls_api
def list_tokens(connect: Connect, output: OutputOption = Format.TABLE) -> None:
    """List an account's tokens, without their secrets. For admins."""
    from app.cli.access.tokens import print_tokens

    print_tokens(connect(), output)


@app.command(context_settings={"allow_extra_args": True})
@calls_api
def revoke(
    connect: Connect,
    context: typer.Context,
    token: Annotated[
        str, typer.Argument(metavar="ID|NAME", callback=not_empty, help="From `token list`.")
    ],
    every: Annotated[bool, typer.Option("--all", help="Revoke every token of that name.")] = False,
) -> None:
    """End a token and its sessions at once. For admins.

    The tokens that it created keep working.
    """
    from app.cli.access import tokens

    # Typer's own complaint would repeat them, and one may be a secret.
    if context.args:
        raise typer.BadParameter("give one id or name.")
    tokens.revoke(connect(), token, every=every)


async def _issue(settings: "Settings", wanted: "TokenIn", *, operator: bool) -> str:
    from app.cli.installation.database import servers_store
    from services.access.tokens import LOCAL_OPERATOR, create_token

    async with servers_store(settings) as store:
        token = await create_token(store, LOCAL_OPERATOR, wanted, operator=operator)
    return str(token["secret"])


async def _link_code(settings: "Settings") -> str:
    from app.cli.installation.database import servers_store
    from entities.errors import Unauthenticated
    from services.access.sessions import create_link

    saved, chosen = settings.directory().operator_token, settings.bootstrap_token
    secret = os.environ.get("FLEETGRAPH_TOKEN") or (
        saved.read_text() if saved.exists() else chosen.get_secret_value() if chosen else ""
    )
    async with servers_store(settings) as store:
        try:
            return await create_link(store, secret.strip())
        except Unauthenticated:
            raise StartupError(
                f"The link needs a working token in FLEETGRAPH_TOKEN or, without that, in {saved}. "
                "`fleetgraph token create` saves a new one there."
            ) from None
