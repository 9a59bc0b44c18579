"""`fleetgraph logs` and `manifest`."""

from enum import StrEnum
from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api, not_empty

_Cluster = Annotated[
    str, typer.Argument(metavar="CLUSTER", callback=not_empty, autocompletion=o.complete_cluster)
]
_Namespace = Annotated[
    str, typer.Option("--namespace", "-n", metavar="NAME", callback=not_empty, help="In this one.")
]


class Syntax(StrEnum):
    YAML = "yaml"
    JSON = "json"


@calls_api
def logs(
    connect: Connect,
    cluster: _Cluster,
    pod: Annotated[str, typer.Argument(metavar="POD")],
    namespace: _Namespace = "default",
    container: Annotated[
        str | None,
        typer.Option("--container", "-c", metavar="NAME", help="By default as kubectl chooses."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until the container ends.")
    ] = False,
    tail: Annotated[
        int, typer.Option(min=-1, max=2**31 - 1, metavar="LINES", help="Only the latest; -1: all.")
    ] = -1,
    since: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only the last 30s, 5m or 2h.")
    ] = None,
    since_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only from 2030-01-31T12:00:00Z on.")
    ] = None,
    previous: Annotated[
        bool, typer.Option("--previous", "-p", help="Of the run before the last restart.")
    ] = False,
    timestamps: Annotated[
        bool, typer.Option("--timestamps", help="Start each line with its time.")
    ] = False,
) -> None:
    """Print a container's log, byte for byte as kubectl does."""
    from app.cli.live.printing import print_log

    kind, _, name = pod.rpartition("/")
    if kind not in ("", "po", "pod", "pods"):
        raise typer.BadParameter("name a pod. `fleetgraph get pods` lists them.")
    wanted = {
        "clusterName": cluster.removeprefix("cluster/"),
        "namespace": namespace,
        "name": name,
        "container": container,
        "follow": follow,
        "tailLines": None if tail < 0 else tail,
        "sinceSeconds": None if since is None else o.seconds_in(since) or None,
        "sinceTime": since_time,
        "previous": previous,
        "timestamps": timestamps,
    }
    print_log(connect(), wanted)


@calls_api
def manifest(
    connect: Connect,
    cluster: _Cluster,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND[.GROUP] NAME", help="Such as `deploy shop` or `ingresses.example.io/a`."
        ),
    ],
    namespace: _Namespace = "default",
    api_version: Annotated[
        str | None, typer.Option(metavar="GROUP/VERSION", help="By default the preferred one.")
    ] = None,
    show_managed_fields: Annotated[
        bool, typer.Option("--show-managed-fields", help="Keep metadata.managedFields.")
    ] = False,
    output: Annotated[
        Syntax, typer.Option("--output", "-o", help="How to print it.")
    ] = Syntax.YAML,
) -> None:
    """Print any Kubernetes object as its cluster holds it."""
    from app.cli.live.printing import print_manifest

    parts = words[0].split("/", 1) if len(words) == 1 else words
    if len(parts) != 2:
        raise typer.BadParameter("name one object, as KIND NAME or KIND/NAME.")
    kind, _, group = parts[0].partition(".")
    wanted = {
        "clusterName": cluster.removeprefix("cluster/"),
        "namespace": namespace,
        "name": parts[1],
        "kind": kind,
        "group": group or None,
        "apiVersion": api_version,
        "managedFields": show_managed_fields,
    }
    print_manifest(connect(), wanted, is_json=output is Syntax.JSON)
