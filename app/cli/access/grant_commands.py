"""`fleetgraph can-i` and `fleetgraph grant`. Grants are otherwise applied like any record."""

from typing import Annotated

import typer

from app.cli.connection import Connect, calls_api, not_empty
from app.cli.exit_codes import ExitCode
from app.cli.options import ClusterOption, Format, NamespaceOption, OutputOption, complete_cluster

app = typer.Typer(help="Renew grants, and list who reaches a cluster.", no_args_is_help=True)


@calls_api
def can_i(
    connect: Connect,
    action: Annotated[
        str | None,
        typer.Argument(
            callback=not_empty,
            help="Such as read, kubectl-write or change-release. Without it, all are listed.",
        ),
    ] = None,
    *,
    cluster: ClusterOption = None,
    namespace: NamespaceOption = None,
    subject: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="SUBJECT",
            help="Ask about a token's name, a sign-in subject or an address. For admins.",
        ),
    ] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option("--as-group", metavar="GROUP", help="A sign-in's group. May be repeated."),
    ] = None,
    issuer: Annotated[
        str | None, typer.Option(metavar="URL", help="The issuer of that address or group.")
    ] = None,
    output: OutputOption = Format.TABLE,
) -> None:
    """Say whether you may do something, and through which role or grant.

    A no exits with 5.
    """
    from app.cli.access.permissions import print_answer, print_answers

    other = {"name": subject, "groups": groups or None, "issuer": issuer}
    is_other = any(each is not None for each in other.values())
    question = {"cluster": cluster, "namespace": namespace, "subject": other if is_other else None}
    if action is None:
        print_answers(connect(), question, output)
    elif not print_answer(connect(), action, question, output):
        raise typer.Exit(ExitCode.NOT_ALLOWED)


@app.command()
@calls_api
def renew(
    connect: Connect, name: Annotated[str, typer.Argument(help="From `get grants`.")]
) -> None:
    """Count a grant's ttlSeconds from now, even if it has expired. For admins."""
    from app.cli.client.terminal import say

    renewal = "mutation ($name: String!) { infra_renewGrant(name: $name) { expiresAt } }"
    grant = connect().one(renewal, name=name.removeprefix("grant/"))
    say(f"grant/{name.removeprefix('grant/')} renewed until {grant['expiresAt']}")


@app.command()
@calls_api
def who(
    connect: Connect,
    cluster: Annotated[str, typer.Argument(help="Its name.", autocompletion=complete_cluster)],
    namespace: NamespaceOption = None,
    output: OutputOption = Format.TABLE,
) -> None:
    """List the tokens, sign-in rules and grants that reach a cluster. For admins."""
    from app.cli.access.permissions import print_cluster_access

    print_cluster_access(connect(), cluster, namespace, output)
