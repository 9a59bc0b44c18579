"""`fleetgraph keys create`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from entities.errors import StartupError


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
        # In a user's folder, it is for a server that runs as that user.
        ring.write_new(file, SystemUser.behind(file.parent))
    note(f"Made key {ring.active}. Keep a copy secret, and apart from the backups.")
