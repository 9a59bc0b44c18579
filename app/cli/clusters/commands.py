"""`fleetgraph cluster`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.clusters.restore import restore
from app.cli.clusters.upgrading import pause_upgrade, resume_upgrade
from app.cli.connection import Connect, calls_api, not_empty
from app.cli.options import DEFAULT_TIMEOUT, TimeoutOption, complete_cluster, seconds_in

app = typer.Typer(help="Attach, back up, restore and upgrade clusters.", no_args_is_help=True)
app.command()(restore)
app.command()(pause_upgrade)
app.command()(resume_upgrade)

KubeconfigOption = Annotated[
    Path | None, typer.Option(help="The file to read.", show_default="KUBECONFIG or ~/.kube/config")
]
ContextOption = Annotated[
    str | None, typer.Option(help="The context to use.", show_default="the current one")
]


@app.command()
@calls_api
def attach(
    connect: Connect,
    name: Annotated[str, typer.Argument(help="The cluster's name in fleetgraph.")],
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
    display_name: Annotated[
        str | None, typer.Option(help="The name that people see.", show_default="NAME")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A label to set. May be repeated; others stay."),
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
            help="Grant only what mirroring needs. Helm and kubectl need cluster-admin.",
        ),
    ] = False,
    read_secrets: Annotated[
        bool,
        typer.Option(
            "--read-secrets",
            help="With --read-only, also mirror Helm releases and certificates. The token can "
            "then read every Secret, other accounts' tokens included.",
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
    level = attachment.checked_level(read_only=read_only, read_secrets=read_secrets)
    labels = attachment.checked_labels(label or [])
    api = connect()
    existing = attachment.check_caller_and_name(api, name)
    user, uid = attachment.read_context(kubeconfig, context)
    pinned = existing["clusterUID"] if existing else None
    if pinned not in (None, uid) and not confirm_different_cluster:
        raise attachment.other_cluster(name)
    if pinned != uid and not allow_duplicate:
        attachment.require_not_on_record(api, uid)
    access = attachment.create_account(user, route, level)
    if existing:
        record_id = attachment.refresh(
            api, name, display_name, labels, access, deletion_protection, confirm_different_cluster
        )
    else:
        record_id = attachment.register(
            api, name, display_name or name, labels, access, deletion_protection
        )
    attachment.mark_account(api, name, record_id, user, access)
    if wait:
        attachment.wait_until_ready(api, name, existing["recordVersion"] if existing else None)


@app.command()
@calls_api
def detach(
    connect: Connect,
    name: Annotated[
        str,
        typer.Argument(help="The cluster's name in fleetgraph.", autocompletion=complete_cluster),
    ],
    withdraw_access: Annotated[
        bool | None,
        typer.Option(
            "--withdraw-access/--keep-access",
            help="Use your kubeconfig to remove the ServiceAccount or agent that attaching made.",
            show_default="ask on a terminal, or else keep",
        ),
    ] = None,
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
    cascade: Annotated[
        bool, typer.Option("--cascade", help="Also forget its releases and plugins.")
    ] = False,
) -> None:
    """Detach a cluster, and withdraw the access that attaching created.

    What runs in the cluster keeps running. Access that another record uses stays.
    """
    from app.cli.clusters import detach as detachment

    api = connect()
    if detachment.asks_to_withdraw(name) if withdraw_access is None else withdraw_access:
        detachment.detach_and_withdraw(api, name, kubeconfig, context, cascade=cascade)
    else:
        detachment.detach(api, name, cascade=cascade)


@app.command()
@calls_api
def backup(
    connect: Connect,
    name: Annotated[
        str, typer.Argument(help="A managed or hosted cluster.", autocompletion=complete_cluster)
    ],
    wait: Annotated[bool, typer.Option(help="Wait until the backup is proven.")] = True,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
) -> None:
    """Back up a cluster's etcd now. `fleetgraph get backups` lists the backups."""
    from app.cli.clusters import backups
    from app.cli.records.waiting import Deadline

    deadline = Deadline(seconds_in(timeout))
    backups.back_up(connect(), name, deadline if wait else None)


@app.command()
@calls_api
def purge_backups(
    connect: Connect,
    name: Annotated[str, typer.Argument(help="The name that the deleted cluster had.")],
    cluster_id: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            callback=not_empty,
            help="One of the deleted clusters of that name, from `get backups -o wide`.",
            show_default="all of them",
        ),
    ] = None,
) -> None:
    """Remove a deleted cluster's backups, so that it cannot be revived. For admins."""
    from app.cli.clusters import backups

    backups.purge(connect(), name, cluster_id)
