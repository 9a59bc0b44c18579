"""`fleetgraph cluster`: commands that need the user's own access to a cluster."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.connection import Connect, calls_api

app = typer.Typer(help="Attach Kubernetes clusters.", no_args_is_help=True)


@app.command()
@calls_api
def attach(
    connect: Connect,
    name: Annotated[str, typer.Argument(help="The cluster's name in fleetgraph.")],
    kubeconfig: Annotated[
        Path | None,
        typer.Option(help="The file to read.", show_default="KUBECONFIG or ~/.kube/config"),
    ] = None,
    context: Annotated[
        str | None, typer.Option(help="The context to use.", show_default="the current one")
    ] = None,
    display_name: Annotated[
        str | None, typer.Option(help="The name that people see.", show_default="NAME")
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Where the fleetgraph server reaches the cluster, if not where you do.",
        ),
    ] = None,
    tls_server_name: Annotated[
        str | None,
        typer.Option(help="The name that the fleetgraph server expects in its certificate."),
    ] = None,
    read_only: Annotated[
        bool,
        typer.Option(
            "--read-only",
            help="Grant only what mirroring needs. Helm installs need the default, cluster-admin.",
        ),
    ] = False,
    confirm_different_cluster: Annotated[
        bool,
        typer.Option(
            "--confirm-different-cluster", help="Point an existing NAME at another cluster."
        ),
    ] = False,
    allow_duplicate: Annotated[
        bool,
        typer.Option(
            "--allow-duplicate", help="Go on although the cluster is on record under another name."
        ),
    ] = False,
    deletion_protection: Annotated[
        bool | None,
        typer.Option(
            help="Refuse to detach the cluster. Only you or an admin can lift that.",
            show_default="as it is",
        ),
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait until the cluster is ready.")] = True,
) -> None:
    """Attach a cluster, or refresh the credentials of an attached one.

    Creates a ServiceAccount in the cluster and uploads only its token, never your own credentials.
    """
    # Imported here to keep --help fast.
    from app.cli.clusters import attach as attachment

    route = attachment.checked_route(server, tls_server_name)
    api = connect()
    existing = attachment.check_caller_and_name(api, name)
    user, uid = attachment.read_context(kubeconfig, context)
    pinned = existing["clusterUID"] if existing else None
    if pinned not in (None, uid) and not confirm_different_cluster:
        raise attachment.other_cluster(name)
    if pinned != uid and not allow_duplicate:
        attachment.require_not_on_record(api, uid)
    access = attachment.create_account(user, route, read_only)
    if existing:
        attachment.refresh(
            api, name, display_name, access, deletion_protection, confirm_different_cluster
        )
    else:
        attachment.register(api, name, display_name or name, access, deletion_protection)
    if wait:
        attachment.wait_until_ready(api, name, existing["recordVersion"] if existing else None)
