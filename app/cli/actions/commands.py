"""`fleetgraph restart`, `scale`, `cordon`, `uncordon` and `drain`."""

from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api

_MOST = 2**31 - 1
_Workloads = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="KIND NAME... | KIND/NAME...",
        help="Such as `deployment web` or `sts/db`.",
        autocompletion=o.complete_target,
    ),
]
_Nodes = Annotated[list[str] | None, typer.Argument(metavar="NODE...")]


@calls_api
def restart(
    connect: Connect,
    words: _Workloads = None,
    cluster: o.ClusterOption = None,
    namespace: o.OneNamespaceOption = None,
    selector: o.SelectorOption = None,
    dry_run: o.DryRunOption = False,
    wait: o.WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Replace the pods of Deployments, StatefulSets or DaemonSets, by a rollout."""
    from app.cli.actions import choice, workloads
    from app.cli.records.waiting import Deadline

    deadline = Deadline(o.seconds_in(timeout))
    targets = choice.workloads(words, workloads.RESTARTED, cluster, namespace, o.all_of(selector))
    workloads.restart(connect(), targets, deadline if wait else None, dry_run=dry_run)


@calls_api
def scale(
    connect: Connect,
    replicas: Annotated[int, typer.Option(min=0, max=_MOST, metavar="N", help="How many pods.")],
    words: _Workloads = None,
    cluster: o.ClusterOption = None,
    namespace: o.OneNamespaceOption = None,
    selector: o.SelectorOption = None,
    current_replicas: Annotated[
        int | None, typer.Option(min=0, max=_MOST, metavar="N", help="Only if it has this many.")
    ] = None,
    dry_run: o.DryRunOption = False,
    wait: o.WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Set the replicas of Deployments or StatefulSets."""
    from app.cli.actions import choice, workloads
    from app.cli.records.waiting import Deadline

    deadline = Deadline(o.seconds_in(timeout))
    targets = choice.workloads(words, workloads.SCALED, cluster, namespace, o.all_of(selector))
    counts = {"replicas": replicas, "currentReplicas": current_replicas}
    workloads.scale(connect(), targets, counts, deadline if wait else None, dry_run=dry_run)


@calls_api
def cordon(
    connect: Connect,
    names: _Nodes = None,
    cluster: o.ClusterOption = None,
    selector: o.SelectorOption = None,
    dry_run: o.DryRunOption = False,
) -> None:
    """Keep new pods off nodes."""
    from app.cli.actions import choice, nodes

    targets = choice.nodes(names, cluster, o.all_of(selector))
    nodes.set_cordon(connect(), targets, "cordon", dry_run=dry_run)


@calls_api
def uncordon(
    connect: Connect,
    names: _Nodes = None,
    cluster: o.ClusterOption = None,
    selector: o.SelectorOption = None,
    dry_run: o.DryRunOption = False,
) -> None:
    """Let new pods onto nodes again."""
    from app.cli.actions import choice, nodes

    targets = choice.nodes(names, cluster, o.all_of(selector))
    nodes.set_cordon(connect(), targets, "uncordon", dry_run=dry_run)


@calls_api
def drain(
    connect: Connect,
    names: _Nodes = None,
    cluster: o.ClusterOption = None,
    selector: o.SelectorOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also evict pods that no controller will replace.")
    ] = False,
    delete_emptydir_data: Annotated[
        bool, typer.Option("--delete-emptydir-data", help="Also evict pods with emptyDir volumes.")
    ] = False,
    ignore_daemonsets: Annotated[
        bool, typer.Option("--ignore-daemonsets", help="As in kubectl; here it is always on.")
    ] = False,
    grace_period: o.GracePeriodOption = -1,
    dry_run: o.DryRunOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Cordon nodes, and evict their pods as disruption budgets allow."""
    from app.cli.actions import choice, nodes
    from app.cli.records.waiting import Deadline

    deadline = Deadline(o.seconds_in(timeout))
    targets = choice.nodes(names, cluster, o.all_of(selector))
    options = {
        "force": force,
        "deleteEmptyDirData": delete_emptydir_data,
        "gracePeriodSeconds": None if grace_period < 0 else grace_period,
    }
    nodes.drain(connect(), targets, options, deadline, dry_run=dry_run)
