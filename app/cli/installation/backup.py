"""`fleetgraph backup` and `restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.connection import DataDirOption
from app.cli.installation.resume import credentials_table

if TYPE_CHECKING:
    from adapters.mongo.installation.identity import Pause
    from app.settings.settings import Settings
    from services.installation.backups import Backup, Manifest
    from services.installation.restored_credentials import Credential


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier backup.")] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Save a snapshot of the database, while the server runs.

    It holds no keys: `fleetgraph keys export` saves those.
    """
    from app.cli.client.terminal import note, say
    from app.cli.installation import database
    from services.installation.backups import take_backup

    settings = database.servers_settings(data_dir)

    async def run() -> "Manifest":
        async with database.servers_store(settings) as store:
            return await take_backup(store, database.key_ring_path(settings), file, replace=force)

    manifest = database.run_to_end(run())
    say(f"Saved {_contents(manifest)} in {file}.")
    note(
        f"A backup holds no keys, and restoring this one needs key {', '.join(manifest.key_ids)}. "
        "Save the ring with `fleetgraph keys export FILE`, and keep it elsewhere."
    )
    if manifest.lost_keys:
        note(
            f"Warning: the ring lacks key {', '.join(manifest.lost_keys)}, so some secrets do not "
            "open. `fleetgraph doctor` names them."
        )
    hosted = settings.directory().path / "hosted"
    if hosted.is_dir() and any(hosted.iterdir()):
        note(f"Of the clusters that run as processes in {hosted}, it holds only their backups.")


def restore(
    file: Annotated[Path, typer.Argument(help="What `fleetgraph backup` wrote.")],
    keys: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What `keys export` wrote. It becomes the key ring."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only check the backup and its keys.")
    ] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Check a backup, and load it into an empty database.

    Until `fleetgraph resume`, reconcilers are paused and only operators get in.
    """
    from app.cli.client.terminal import note, say
    from app.cli.installation import database
    from services.installation.backups import checked_backup
    from services.installation.pause import explained

    settings = database.servers_settings(data_dir)
    with checked_backup(file, keys or database.key_ring_path(settings)) as checked:
        if check:
            say(f"{file} is whole, and its keys are at hand: {_contents(checked.manifest)}.")
            return
        pause, operators = database.run_to_end(_load(settings, checked, keys))
    say(f"Restored {_contents(checked.manifest)}.")
    note(explained(pause))
    if operators:
        note(
            "\nThese work from the first start, even if they were revoked since the backup. End "
            f"one before that with `fleetgraph resume --revoke ID`.\n{credentials_table(operators)}"
        )
    if not settings.directory().operator_token.exists():
        note("`fleetgraph token create` saves an operator token for this machine.")


async def _load(
    settings: "Settings", checked: "Backup", keys: Path | None
) -> tuple["Pause", list["Credential"]]:
    from app.cli.client.terminal import note
    from app.cli.installation import database
    from app.server.runtime import open_store
    from services.installation import restoring
    from services.installation.restored_credentials import OPERATOR_TOKEN, restored_tokens

    async with open_store(settings, share=True) as store:
        await restoring.require_empty(store)
        if keys:
            restoring.install_keys(
                keys, database.key_ring_path(settings), settings.directory().other_owner()
            )
        pause = await restoring.restore(store, checked, note)
        tokens = await restored_tokens(store, pause)
        return pause, [each for each in tokens if each.what == OPERATOR_TOKEN]


def _contents(manifest: "Manifest") -> str:
    return f"{sum(manifest.counts.values()):,} records of {manifest.time:%Y-%m-%d %H:%M:%S} UTC"
