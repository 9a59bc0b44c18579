"""The commands about Kubernetes versions."""

from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api
from app.cli.problems.commands import Layout


@calls_api
def versions(connect: Connect, output: o.OutputOption = o.Format.TABLE) -> None:
    """List the Kubernetes versions, with their components and ends of life."""
    from app.cli.versions.printing import print_versions

    print_versions(connect(), output)


@calls_api
def plan_upgrade(
    connect: Connect,
    name: Annotated[str, typer.Argument(help="The cluster.", autocompletion=o.complete_cluster)],
    to: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="A series or a release.", show_default="the next"),
    ] = None,
    output: Annotated[
        Layout, typer.Option("--output", "-o", help="How to print the result.")
    ] = Layout.TABLE,
) -> None:
    """Show what an upgrade would run into. It changes nothing.

    Exits with 0 if nothing is in the way, with 6 if something is, and with 7 if nothing is known
    to be but a part could not be checked.
    """
    from app.cli.versions.printing import print_plan

    raise typer.Exit(print_plan(connect(), name, to, is_json=output is Layout.JSON))
