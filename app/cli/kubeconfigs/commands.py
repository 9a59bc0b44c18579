"""The arguments of `fleetgraph kubeconfig`. It has no subcommands: a cluster may be named list."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api, not_empty

_GOES_WITH = {
    "--list": (),
    "--revoke": (),
    "--direct": ("CLUSTER", "--output", "--force"),
    "--all": ("--merge", "--output", "--force", "--ttl", "--server"),
    "--merge": ("CLUSTER", "--all", "--ttl", "--server"),
}


@calls_api
def kubeconfig(
    connect: Connect,
    cluster: Annotated[
        str | None, typer.Argument(help="Any cluster.", autocompletion=o.complete_cluster)
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="A context for each cluster that you may use.")
    ] = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="Add it to KUBECONFIG or ~/.kube/config instead.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write this file, readable by you alone, instead."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    ttl: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="How long it lasts: at most 30d, and no longer than your token or sign-in.",
            show_default="8h",
        ),
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            callback=not_empty,
            help="Where kubectl reaches fleetgraph, if not where this command does.",
        ),
    ] = None,
    direct: Annotated[
        bool,
        typer.Option(
            "--direct",
            help="For admins in an emergency: a certificate for a built cluster's own API server. "
            "It lasts an hour, and cannot be revoked.",
        ),
    ] = False,
    listing: Annotated[
        bool, typer.Option("--list", help="List your kubeconfigs; for admins, everybody's.")
    ] = False,
    revoke: Annotated[
        str | None, typer.Option(metavar="ID", callback=not_empty, help="End this kubeconfig.")
    ] = None,
) -> None:
    """Print a kubeconfig that reaches a cluster through the server, as you."""
    values = {"CLUSTER": cluster, "--all": every, "--merge": merge, "--output": output}
    values |= {"--force": force, "--ttl": ttl, "--server": server, "--direct": direct}
    values |= {"--list": listing, "--revoke": revoke}
    _check_usage([name for name, value in values.items() if value not in (None, False)])
    seconds = None if ttl is None else _lifetime(ttl)
    from app.cli.kubeconfigs import issuing, managing

    name = cluster and cluster.removeprefix("cluster/").removeprefix("byokcluster/")
    file = None if str(output) == "-" else output
    if listing:
        managing.print_kubeconfigs(connect())
    elif revoke:
        managing.revoke(connect(), revoke)
    elif direct:
        issuing.deliver_direct(connect(), name or "", file, force)
    elif merge:
        issuing.merge(connect(), issuing.Wanted(name, seconds, server))
    else:
        issuing.deliver(connect(), issuing.Wanted(name, seconds, server), file, force)


def _lifetime(ttl: str) -> int:
    from entities.kubeconfigs.credential import MAX_LIFETIME

    if not 0 < (seconds := o.seconds_in(ttl)) <= MAX_LIFETIME.total_seconds():
        raise typer.BadParameter(f"--ttl must be from 1s to {MAX_LIFETIME.days}d.")
    return seconds


def _check_usage(given: list[str]) -> None:
    for flag, allowed in _GOES_WITH.items():
        if flag in given and (other := [it for it in given if it not in (flag, *allowed)]):
            raise typer.BadParameter(f"{flag} does not go with {other[0]}.")
    if not {"CLUSTER", "--all", "--list", "--revoke"}.intersection(given):
        raise typer.BadParameter("name a cluster, or give --all, --list or --revoke.")
