"""`fleetgraph get`."""

from enum import StrEnum
from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api


class Output(StrEnum):
    TABLE = "table"
    WIDE = "wide"
    JSON = "json"
    YAML = "yaml"
    NAME = "name"


@calls_api
def get(
    connect: Connect,
    words: o.Words = None,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="In every namespace, as without -n.")
    ] = False,
    vpn: o.VpnOption = None,
    status: Annotated[
        str | None,
        typer.Option(
            "--status", metavar="STATUS", help="Only objects with it, such as CrashLoopBackOff."
        ),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(
            "--image", metavar="IMAGE", help="Only pods or workloads with it: nginx, nginx:1.27."
        ),
    ] = None,
    fields: Annotated[
        list[str] | None,
        typer.Option(
            "--field", metavar="PATH=VALUE", help="Only a mirror rule's objects with this field."
        ),
    ] = None,
    conditions: Annotated[
        list[str] | None,
        typer.Option(
            "--condition", metavar="TYPE=STATUS", help="The same for a condition: Ready=False."
        ),
    ] = None,
    output: Annotated[
        Output, typer.Option("--output", "-o", help="How to print the result.")
    ] = Output.TABLE,
    show_labels: Annotated[
        bool, typer.Option("--show-labels", help="Add a column of labels.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Keep printing what changes.")
    ] = False,
) -> None:
    """List records. With -o yaml or json, print manifests that can be applied again.

    The kinds: clusters, byokclusters, nodepools, machines, releases, fleetreleases, fleetupgrades,
    plugins,
    providersecrets, domains, vpns, devices, grants, webhooks, namespaces, nodes, pods, services,
    ingresses, pv, pvc, storageclasses, volumeattachments, workloads, deployments, statefulsets,
    daemonsets, jobs, cronjobs, warnings, installedreleases, certificates and mirrorrules. What
    rules mirror is `resources`, or one as PLURAL.GROUP: certificates.cert-manager.io.
    """
    from app.cli.records import listing
    from app.cli.records.resource_filters import with_tests
    from app.cli.records.tables import Layout
    from app.cli.records.targets import parse_targets

    if all_namespaces and namespace is not None:
        raise typer.BadParameter("give either -A or --namespace.")
    printed = o.Format.TABLE if output is Output.WIDE else o.Format(output)
    if show_labels and printed is not o.Format.TABLE:
        raise typer.BadParameter("--show-labels goes with a table.")
    layout = Layout(output is Output.WIDE, show_labels)
    targets = parse_targets(words or (), cluster, namespace, vpn, o.all_of(selector), status, image)
    targets = with_tests(targets, fields or (), conditions or ())
    if not watch:
        listing.get(connect(), targets, printed, layout)
    elif len(targets) > 1:
        raise typer.BadParameter("--watch takes one kind or one record.")
    else:
        from app.cli.records import watching

        watching.watch(connect(), targets[0], printed, layout)
