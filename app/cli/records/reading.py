"""`fleetgraph get`, `describe`, `events` and `kubeconfig`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import AccountOption, DataDirOption, UrlOption, connect


def get(
    words: o.Words = None,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    vpn: o.VpnOption = None,
    status: Annotated[
        str | None,
        typer.Option(
            "--status", metavar="STATUS", help="Only objects with it, such as CrashLoopBackOff."
        ),
    ] = None,
    output: o.OutputOption = o.Format.TABLE,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """List records. With -o yaml or json, print manifests that can be applied again.

    The kinds: clusters, byokclusters, nodepools, machines, releases, plugins, providersecrets,
    domains, vpns, devices, namespaces, nodes, pods, services, pv, pvc and volumeattachments.
    """
    from app.cli.records import listing
    from app.cli.records.targets import parse_targets

    targets = parse_targets(words or (), cluster, namespace, vpn, o.all_of(selector), status)
    listing.get(connect(url, account, data_dir), targets, output)


def describe(
    words: o.Words = None,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    vpn: o.VpnOption = None,
    output: o.OutputOption = o.Format.TABLE,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Show records with their status, steps and latest events."""
    from app.cli.records import description
    from app.cli.records.targets import parse_targets

    targets = parse_targets(words or (), cluster, namespace, vpn, o.all_of(selector))
    description.describe(connect(url, account, data_dir), targets, output)


def events(
    words: o.Words = None,
    cluster: o.ClusterOption = None,
    since: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only the last 30m, 2h or 7d.")
    ] = None,
    actor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who acted. Reconcilers are `system`.")
    ] = None,
    action: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as update or check_failed.")
    ] = None,
    tail: Annotated[int | None, typer.Option(min=1, help="Only this many of the latest.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "--watch", "-w", help="Keep printing new ones.")
    ] = False,
    output: o.OutputOption = o.Format.TABLE,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Show who changed what, and what reconcilers did."""
    from app.cli.events import timeline
    from app.cli.records.targets import parse_targets

    for option, value in {"--cluster": cluster, "--actor": actor, "--action": action}.items():
        if value is not None and not value.strip():
            raise typer.BadParameter(f"{option} is empty.")
    target, *others = parse_targets(words) if words else [None]
    if others:
        raise typer.BadParameter("name one kind or one record.")
    start = datetime.now(UTC) - timedelta(seconds=o.seconds_in(since)) if since else None
    search = timeline.search_for(target, start, clusterName=cluster, actorName=actor, action=action)
    api = connect(url, account, data_dir)
    if follow:
        timeline.print_stream(timeline.follow(api, search, tail), output)
    else:
        timeline.print_events(timeline.latest(api, search, tail), output)


def kubeconfig(
    cluster: Annotated[
        str, typer.Argument(help="A managed or hosted cluster.", autocompletion=o.complete_cluster)
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write this file, readable by you alone, instead."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Print a new admin kubeconfig for a cluster."""
    from app.cli.clusters.kubeconfigs import deliver

    name = cluster.removeprefix("cluster/")
    deliver(connect(url, account, data_dir), name, None if str(output) == "-" else output, force)
