"""`fleetgraph history`, `rollback`, `repair` and `upgrade`."""

from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api

_ReleaseWords = Annotated[
    list[str], typer.Argument(metavar="[release] NAME", help="Such as `shop` or `release/shop`.")
]


@calls_api
def rollback(
    connect: Connect,
    words: _ReleaseWords,
    cluster: o.ClusterOption = None,
    revision: Annotated[
        int | None,
        typer.Option(
            "--revision",
            "--to-revision",
            min=1,
            help="From `history`. By default, the last successful one before the latest.",
        ),
    ] = None,
    wait: o.WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Take a release back to an earlier revision. Its spec takes that chart and those values."""
    from app.cli.releases import revisions

    target, seconds = revisions.one_release(words, cluster), o.seconds_in(timeout)
    revisions.roll_back(connect(), target, revision, seconds if wait else None)


@calls_api
def repair(
    connect: Connect,
    words: _ReleaseWords,
    cluster: o.ClusterOption = None,
    wait: o.WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Undo a release's drift once: put its objects back as its chart and values give them."""
    from app.cli.releases import revisions

    target, seconds = revisions.one_release(words, cluster), o.seconds_in(timeout)
    revisions.repair(connect(), target, seconds if wait else None)


@calls_api
def upgrade(
    connect: Connect,
    words: _ReleaseWords,
    cluster: o.ClusterOption = None,
    wait: o.WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Move a release to the newest version of its chart that its chartVersion allows."""
    from app.cli.releases import revisions

    target, seconds = revisions.one_release(words, cluster), o.seconds_in(timeout)
    revisions.upgrade(connect(), target, seconds if wait else None)


@calls_api
def history(
    connect: Connect,
    words: _ReleaseWords,
    cluster: o.ClusterOption = None,
    output: o.OutputOption = o.Format.TABLE,
) -> None:
    """List a release's revisions, oldest first."""
    from app.cli.releases import revisions

    target = revisions.one_release(words, cluster)
    revisions.print_history(connect(), target, output)
