"""The commands that ask about the whole fleet."""

from enum import StrEnum
from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api, not_empty


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


@calls_api
def search(
    connect: Connect,
    text: Annotated[
        str, typer.Argument(callback=not_empty, help="A part of a name or a display name.")
    ],
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", "-k", metavar="KIND", help="Such as pods. May be repeated."),
    ] = None,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    limit: Annotated[int, typer.Option(min=0, help="The most results; 0 for all.")] = 50,
    output: o.OutputOption = o.Format.TABLE,
) -> None:
    """Find records and objects of any kind by a part of their name."""
    from app.cli.kinds.registry import kind_named
    from app.cli.search import by_name

    o.refuse_empty({"--cluster": cluster, "--namespace": namespace})
    wanted = [kind_named(name) for each in kinds or () for name in each.split(",")]
    variables = {"text": text, "cluster": cluster, "namespace": namespace}
    by_name.search(connect(), variables, wanted, limit or None, output)


@calls_api
def count(
    connect: Connect,
    kind: Annotated[str, typer.Argument(help="Such as clusters, nodes, pods or releases.")],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD,...", help="Group by these. Without any, they are listed."),
    ] = None,
    by_label: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Group by a label's values. May be repeated."),
    ] = None,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    status: Annotated[
        str | None, typer.Option("--status", metavar="STATUS", help="Only objects with it.")
    ] = None,
    image: Annotated[
        str | None, typer.Option("--image", metavar="IMAGE", help="Only pods or workloads with it.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most groups.")] = 100,
    output: Annotated[
        Output, typer.Option("--output", "-o", help="How to print the result.")
    ] = Output.TABLE,
) -> None:
    """Count records by fields or labels: `count nodes --by kubeletVersion`."""
    from app.cli.records.targets import parse_targets
    from app.cli.search import counts

    target, *others = parse_targets(
        [kind], cluster, namespace, None, o.all_of(selector), status, image
    )
    if others or target.name:
        raise typer.BadParameter("name one kind.")
    fields = [name for each in by or () for name in each.split(",")]
    counts.count(connect, target, fields, by_label or [], limit, o.Format(output))


@calls_api
def images(
    connect: Connect,
    image: Annotated[
        str | None, typer.Argument(help="Only this one: nginx, nginx:1.27 or sha256:DIGEST.")
    ] = None,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    output: o.OutputOption = o.Format.TABLE,
) -> None:
    """List the images of pods and workloads, with counts for each cluster."""
    from app.cli.search.images import list_images

    o.refuse_empty({"the image": image, "--cluster": cluster, "--namespace": namespace})
    list_images(connect(), {"image": image, "cluster": cluster, "namespace": namespace}, output)
