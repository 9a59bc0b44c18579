"""`fleetgraph adopt`, `history`, `rollback`, `repair` and `upgrade`."""

from enum import StrEnum
from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api

_ReleaseWords = Annotated[
    list[str], typer.Argument(metavar="[release] NAME", help="Such as `shop` or `release/shop`.")
]


class _ManifestFormat(StrEnum):
    JSON = "json"
    YAML = "yaml"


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


@calls_api
def adopt(
    connect: Connect,
    words: _ReleaseWords,
    repository: Annotated[
        str,
        typer.Option(
            "--repo", metavar="URL", help="The chart's repository, which Helm does not record."
        ),
    ],
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    record_name: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="The record's name. By default, the release's."),
    ] = None,
    output: Annotated[
        _ManifestFormat | None,
        typer.Option("--output", "-o", help="Print its manifest, and change nothing."),
    ] = None,
    with_values: Annotated[
        bool, typer.Option("--with-values", help="With -o: also its values, passwords included.")
    ] = False,
    wait: o.WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Take over a release that somebody else installed, with no new revision."""
    from app.cli.releases import adopting, revisions

    if with_values and not output:
        raise typer.BadParameter("--with-values goes with -o. An adoption keeps the values anyway.")
    if wait and output:
        raise typer.BadParameter("-o changes nothing, so there is nothing to --wait for.")
    target, seconds = revisions.one_release(words, cluster), o.seconds_in(timeout)
    adoption = adopting.Adoption(target, namespace, repository, record_name)
    if output:
        adopting.print_manifest(connect(), adoption, o.Format(output), with_values=with_values)
    else:
        adopting.take_over(connect(), adoption, seconds if wait else None)
