"""`fleetgraph resume`."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from app.cli.connection import DataDirOption
from entities.errors import StartupError

if TYPE_CHECKING:
    from adapters.mongo.installation.identity import Pause
    from app.settings.settings import Settings
    from services.backend import Backend
    from services.installation.restored_credentials import Credential
    from services.installation.resuming import Review

T = TypeVar("T")


def resume(
    yes: Annotated[bool, typer.Option("--yes", help="Confirm without a prompt.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show it.")] = False,
    revoke: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="End a listed credential or grant; repeatable. It then resumes only with --yes.",
        ),
    ] = None,
    trust_expiries: Annotated[
        bool,
        typer.Option("--trust-expiries", help="Let the backup's expiries delete their clusters."),
    ] = False,
    data_dir: DataDirOption = None,
) -> None:
    """End the pause after a restore: reconcilers run, and everybody gets in.

    It first shows what that may undo and which credentials come back, and asks.
    """
    if dry_run and (yes or revoke):
        raise typer.BadParameter("--dry-run changes nothing, so it takes no --yes or --revoke.")

    from app.cli.client.terminal import note, say
    from app.cli.installation.database import servers_settings
    from services.installation import restored_credentials, resuming

    settings = servers_settings(data_dir)
    reviewed: Review | None = None

    async def prepare(backend: "Backend", pause: "Pause") -> bool:
        """Returns whether the user still has to confirm."""
        nonlocal reviewed
        store, keys = backend.store, backend.keys
        for each in await restored_credentials.revoke(store, keys, pause, revoke) if revoke else []:
            say(f"Revoked the {each.what} {each.name} in account {each.account}.")
        reviewed = await resuming.review(backend.cloud_sites, pause, trust_expiries=trust_expiries)
        _show(reviewed, pause)
        if dry_run or (revoke and not yes):
            note("Reconcilers are still paused.")
            return False
        if reviewed.needs_confirmation and not yes:
            return True
        return await finish(backend, pause)

    async def finish(backend: "Backend", _: "Pause") -> bool:
        assert reviewed
        await resuming.resume(backend.store, reviewed, trust_expiries=trust_expiries)
        say("Reconcilers are resuming.")
        return False

    # The database is closed during the prompt, so that a server can start on it.
    if _while_paused(settings, prepare):
        _confirm()
        _while_paused(settings, finish)


def credentials_table(credentials: Sequence["Credential"]) -> str:
    from app.cli.client.terminal import table

    rows = sorted([each.account, each.what, each.name, each.id] for each in credentials)
    return table([["ACCOUNT", "KIND", "NAME", "ID"], *rows], "  ")


def _while_paused(
    settings: "Settings", work: Callable[["Backend", "Pause"], Awaitable[T]]
) -> T | None:
    from app.cli.client.terminal import say
    from app.cli.installation.database import run_to_end, servers_store
    from app.server.runtime import prepare_backend
    from entities.access.accounts import new_secret
    from services.installation.pause import current_pause

    async def run() -> T | None:
        async with servers_store(settings) as store:
            if (pause := await current_pause(store)) is None:
                say("Reconcilers were not paused.")
                return None
            # The worker role, so that no listener is opened.
            as_worker = settings.model_copy(update={"role": "worker"})
            backend = await prepare_backend(as_worker, store, new_secret)
            try:
                return await work(backend, pause)
            finally:
                await backend.close()

    return run_to_end(run())


def _show(reviewed: "Review", pause: "Pause") -> None:
    from app.cli.client.terminal import say, table

    say(f"The records are those of {pause.backup_time:%Y-%m-%d %H:%M:%S} UTC.")
    for title, items in (
        ("This may undo what was done since. An operator can change it first:", reviewed.undone),
        ("This is kept until somebody decides:", reviewed.kept),
    ):
        if items:
            rows = [[each.account, each.subject, each.text] for each in sorted(items)]
            say(f"\n{title}\n{table([['ACCOUNT', 'SUBJECT', 'EFFECT'], *rows], '  ')}")
    if reviewed.credentials:
        say("\nThese work as they did then, even if ended or narrowed since. --revoke ID ends one:")
        say(credentials_table(reviewed.credentials))
    say("\nTokens, gateways, agents and VPN devices whose credential the backup lacks are refused.")
    say("Later cut-offs are lost. Repeat each with `fleetgraph cut-off` before you resume.")


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise StartupError("Reconcilers are still paused. To accept the above, add --yes.")
    if not typer.confirm("Resume?", err=True):
        raise StartupError("Reconcilers are still paused.")
