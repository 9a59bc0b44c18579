"""`fleetgraph backup`, `restore` and `resume`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.connection import DataDirOption

if TYPE_CHECKING:
    from adapters.mongo.installation import Pause
    from app.settings import Settings
    from services.backups import Backup, Manifest


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier backup.")] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Save a snapshot of the database, while the server runs.

    It holds no keys: `fleetgraph keys export` saves those.
    """
    from app.cli.client.terminal import note, say
    from app.cli.servers_database import key_ring_path, run_to_end, servers_settings, servers_store
    from services.backups import take_backup

    settings = servers_settings(data_dir)

    async def run() -> "Manifest":
        async with servers_store(settings) as store:
            return await take_backup(store, key_ring_path(settings), file, replace=force)

    manifest = run_to_end(run())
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
        note(f"Nor does it hold the data of the clusters that run as processes, in {hosted}.")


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

    A server then starts with its reconcilers paused, until `fleetgraph resume`.
    """
    from app.cli.client.terminal import note, say
    from app.cli.servers_database import key_ring_path, run_to_end, servers_settings
    from services.backups import checked_backup
    from services.pause import explained

    settings = servers_settings(data_dir)
    with checked_backup(file, keys or key_ring_path(settings)) as checked:
        if check:
            say(f"{file} is whole, and its keys are at hand: {_contents(checked.manifest)}.")
            return
        pause = run_to_end(_load(settings, checked, keys))
    say(f"Restored {_contents(checked.manifest)}.")
    note(explained(pause))
    if not settings.directory().operator_token.exists():
        note("Its tokens still work. `fleetgraph token create` saves one for this machine.")


def resume(data_dir: DataDirOption = None) -> None:
    """Let reconcilers run again after a restore.

    Running servers obey within seconds. They make clouds and clusters match the restored
    records, and so end a cluster's machines that are newer than the backup.
    """
    from adapters.mongo.installation import end_pause
    from app.cli.client.terminal import say
    from app.cli.servers_database import run_to_end, servers_settings, servers_store

    async def run() -> bool:
        async with servers_store(servers_settings(data_dir)) as store:
            return await end_pause(store)

    say("Reconcilers are resuming." if run_to_end(run()) else "Reconcilers were not paused.")


async def _load(settings: "Settings", checked: "Backup", keys: Path | None) -> "Pause":
    from app.cli.client.terminal import note
    from app.cli.servers_database import key_ring_path
    from app.runtime import open_store
    from services import restoring

    async with open_store(settings, share=True) as store:
        await restoring.require_empty(store)
        if keys:
            restoring.install_keys(keys, key_ring_path(settings))
        return await restoring.restore(store, checked, note)


def _contents(manifest: "Manifest") -> str:
    return f"{sum(manifest.counts.values()):,} records of {manifest.time:%Y-%m-%d %H:%M:%S} UTC"
