"""`fleetgraph cluster restore`."""

from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api, not_empty

_RESTORE = """mutation ($name: String!, $backup: String, $destroy: Boolean, $skip: Boolean) {
  infra_restoreCluster(
    name: $name, backupId: $backup, destroyVolumes: $destroy, skipBackup: $skip
  ) { restore { backupId version message } }
}"""
_STATE = """query ($name: String!) {
  infra_getCluster(name: $name) { restore { state message undoBackupId } }
}"""


@calls_api
def restore(
    connect: Connect,
    name: Annotated[
        str,
        typer.Argument(
            callback=not_empty, help="The cluster's name.", autocompletion=o.complete_cluster
        ),
    ],
    backup: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The backup to restore.", show_default="the last good one"),
    ] = None,
    destroy_volumes: Annotated[
        bool,
        typer.Option("--destroy-volumes", help="End machines even if they hold local volumes."),
    ] = False,
    skip_backup: Annotated[
        bool, typer.Option("--skip-backup", help="Do not first back up what is there.")
    ] = False,
    wait: Annotated[bool, typer.Option(help="Wait until the cluster is ready.")] = True,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Put a cluster back to a backup, or revive a deleted one.

    Every Kubernetes object returns to what it was. The contents of volumes do not.
    """
    # Imported here to keep --help fast.
    from app.cli.client.terminal import note, say
    from app.cli.kinds.own import CLUSTER
    from app.cli.records.targets import Target
    from app.cli.records.waiting import Deadline, wait_for
    from entities.errors import ApiError

    o.refuse_empty({"--backup": backup})
    api, deadline = connect(), Deadline(o.seconds_in(timeout))
    target = Target(CLUSTER, name.removeprefix("cluster/"))
    options = {"backup": backup, "destroy": destroy_volumes, "skip": skip_backup}
    begun = api.one(_RESTORE, name=target.name, **options)["restore"]
    say(f"{target} restoring backup {begun['backupId']} ({begun['version']})")
    note(begun["message"])
    if not wait:
        return
    try:
        wait_for(api, [target], "READY", deadline, quiet=True)
    finally:
        # After a refusal the cluster is as it was, be that ready or not.
        ended = api.one(_STATE, name=target.name)["restore"]
        if ended and ended["state"] == "REFUSED":
            raise ApiError(ended["message"])
    undo = f"; backup {ended['undoBackupId']} has what was there" if ended["undoBackupId"] else ""
    say(f"{target} restored{undo}")
