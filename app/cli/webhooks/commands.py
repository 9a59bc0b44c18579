"""`fleetgraph webhook`. Webhooks are otherwise applied like any record."""

from enum import StrEnum
from typing import Annotated

import typer

from app.cli.connection import Connect, calls_api, not_empty
from app.cli.options import Format, OutputOption

app = typer.Typer(help="Test a webhook, and list or resend its deliveries.", no_args_is_help=True)


class State(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


def _bare(name: str) -> str:
    return name.removeprefix("webhook/")


_Name = Annotated[str, typer.Argument(callback=_bare, help="From `get webhooks`.")]


@app.command("test")
@calls_api
def send_test(connect: Connect, name: _Name) -> None:
    """Send a test, and wait for the receiver's answer. For admins."""
    from app.cli.webhooks.deliveries import try_out

    try_out(connect(), name)


@app.command()
@calls_api
def deliveries(
    connect: Connect,
    name: _Name,
    state: Annotated[
        State | None, typer.Option(case_sensitive=False, help="Only those in this state.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest.")] = 50,
    output: OutputOption = Format.TABLE,
) -> None:
    """List a webhook's deliveries, oldest first. For admins."""
    from app.cli.webhooks.deliveries import print_deliveries

    print_deliveries(connect(), name, state.name if state else None, limit, output)


@app.command()
@calls_api
def resend(
    connect: Connect,
    name: _Name,
    delivery: Annotated[
        str | None,
        typer.Argument(callback=not_empty, help="An id from `webhook deliveries`."),
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="All that have failed.")] = False,
) -> None:
    """Send a delivery again, or all that have failed. For admins."""
    from app.cli.webhooks.deliveries import queue_again

    if failed == (delivery is not None):
        raise typer.BadParameter("give either a delivery's id or --failed.")
    queue_again(connect(), name, delivery)
