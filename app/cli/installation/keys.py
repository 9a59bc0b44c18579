"""`fleetgraph keys`: creates, rotates and exports the keys that seal secrets."""

import os
from pathlib import Path
from typing import Annotated

import typer

from app.cli.connection import DataDirOption
from app.cli.exit_codes import TimedOut
from app.cli.options import seconds_in
from entities.errors import StartupError

app = typer.Typer(help="Manage the keys that seal secrets.", no_args_is_help=True)


@app.command()
def create(
    file: Annotated[Path, typer.Argument(help="The file to write, or - for standard output.")],
) -> None:
    """Make a key ring for a new database, for servers that cannot write their own.

    It needs no database and no settings, and replaces no file.
    """
    from adapters.keys.file import KeyFile
    from adapters.system.user import SystemUser
    from app.cli.client.terminal import emit, note

    ring = KeyFile.generate()
    if str(file) == "-":
        emit(ring.content().decode())
    elif os.path.lexists(file):
        raise StartupError(
            f"{file} exists. Choose another file, or add a key to a ring with `keys rotate`."
        )
    else:
        # A key ring in a user's folder is for a server that runs as that user, so they own it.
        ring.write_new(file, SystemUser.behind(file.parent))
    note(f"Made key {ring.active}. Keep a copy secret, and apart from the backups.")


@app.command()
def rotate(
    resume: Annotated[
        bool, typer.Option("--resume", help="Add no key: only finish what is left to do.")
    ] = False,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="How long to wait for running servers.")
    ] = "5m",
    data_dir: DataDirOption = None,
) -> None:
    """Add a key and reseal every secret with it, while servers run.

    Old keys stay in the ring, for old backups. If it is interrupted, run it again.
    """
    patience = seconds_in(timeout)

    from app.cli.client.terminal import note, say
    from app.cli.installation import database
    from entities.names import some_of
    from services.installation import key_rotation

    settings = database.servers_settings(data_dir)
    path = database.key_ring_path(settings)

    async def run() -> key_rotation.Rotated:
        async with database.servers_store(settings) as store:
            return await key_rotation.rotate(
                store, path, new_key=not resume, patience=patience, tell=note
            )

    try:
        rotated = database.run_to_end(run())
    except key_rotation.ServersBehind as error:
        raise TimedOut(str(error)) from None
    say(f"Secrets are sealed with key {rotated.key_id}. Resealed: {rotated.resealed}.")
    note("Backups from now on need this key: save it with `fleetgraph keys export FILE`.")
    if unopened := sorted(rotated.unopened):
        raise StartupError(
            f"The ring does not open these, so they are as they were: {some_of(unopened)}. "
            "Put back their key and run this with --resume, or give those records new secrets."
        )


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="The file to write, or - for standard output.")],
    add_key: Annotated[
        bool, typer.Option("--add-key", help="Give the copy a new key, to rotate a read-only ring.")
    ] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Save the key ring, without which no backup can be restored.

    The file is itself a key ring. It replaces only an earlier export whose keys it all has.
    """
    from adapters.keys.file import KeyFile
    from app.cli.client.terminal import emit, note
    from app.cli.installation import database
    from entities.errors import Unavailable
    from services.installation.start import current_installation, ring_of

    settings = database.servers_settings(data_dir)
    path = database.key_ring_path(settings)
    ring = KeyFile.read(path)

    async def check() -> None:
        try:
            async with database.servers_store(settings) as store:
                installation = await current_installation(store)
        except (StartupError, Unavailable) as error:
            # The keys are needed most when the database is lost.
            note(f"Warning: the ring was not checked against the database. {error}")
        else:
            ring_of(path, installation)

    database.run_to_end(check())
    if add_key:
        ring = ring.with_new_key()
    if str(file) == "-":
        emit(ring.content().decode())
    else:
        ring.write(file)
    note(f"Saved key {', '.join(ring.keys)}. Keep the copy secret, and apart from the backups.")
    if add_key:
        note(f"Key {ring.active} is new. Give the ring to every server, then run `keys rotate`.")
