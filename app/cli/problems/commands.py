"""`fleetgraph status`."""

from enum import StrEnum
from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api, not_empty


class Layout(StrEnum):
    TABLE = "table"
    JSON = "json"


@calls_api
def status(
    connect: Connect,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    output: Annotated[
        Layout, typer.Option("--output", "-o", help="How to print the result.")
    ] = Layout.TABLE,
) -> None:
    """Show what is wrong in the fleet, and why.

    Exits with 0 if nothing is, with 6 if something is, and with 7 if no problem is known but a
    cluster or a kind cannot be seen.
    """
    from app.cli.problems.printing import print_status

    place = not_empty(cluster), not_empty(namespace)
    raise typer.Exit(print_status(connect(), *place, is_json=output is Layout.JSON))
