"""`fleetgraph query`."""

import json
from typing import Annotated, Any

import typer

from app.cli.connection import Connect, calls_api
from app.cli.exit_codes import ExitCode
from entities.errors import BadInput, StartupError


@calls_api
def query(
    connect: Connect,
    document: Annotated[
        str | None, typer.Argument(help="A query or a mutation. Or give it with -f.")
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(
            "--filename", "-f", metavar="PATH", help="Read it from a file, or - for stdin."
        ),
    ] = None,
    texts: Annotated[
        list[str] | None,
        typer.Option("--var", metavar="NAME=TEXT", help="A variable whose value is a string."),
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--json-var", metavar="NAME=JSON", help="A variable of any other type."),
    ] = None,
    variables_file: Annotated[
        str | None,
        typer.Option(
            "--variables", metavar="PATH", help="A JSON or YAML file of variables, or - for stdin."
        ),
    ] = None,
    operation: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which of several operations to run.")
    ] = None,
    idempotency_key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Makes a mutation happen once over several runs too."),
    ] = None,
) -> None:
    """Send raw GraphQL and print the answer as JSON. Exits with 1 if it holds errors."""
    from app.cli.client import formats, terminal
    from app.cli.manifests import sources

    if (document is None) == (file is None):
        raise typer.BadParameter("give the GraphQL either as the argument or with -f.")
    if document == sources.STDIN:
        file = document
    if file == variables_file == sources.STDIN:
        raise typer.BadParameter("only one of the query and the variables can come from stdin.")
    variables = _from_file(variables_file) if variables_file else {}
    variables |= dict(map(_assignment, texts or ()))
    variables |= {name: _json(name, text) for name, text in map(_assignment, values or ())}
    text = document if file is None else sources.read_source(file).text
    request = {"query": text, "variables": variables, "operationName": operation}
    body = connect().send(request, idempotency_key)
    terminal.emit(formats.as_json(body))
    for error in body.get("errors", ()):
        terminal.note(f"Error: {error['message']}")
    if body.get("errors"):
        raise typer.Exit(ExitCode.FAILURE)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise typer.BadParameter("write a variable as NAME=VALUE.")
    return name, value


def _json(name: str, text: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise typer.BadParameter(f"the value of {name} is not JSON. Text takes --var.") from None
    return value


def _from_file(name: str) -> dict[str, Any]:
    from app.cli.manifests.sources import read_source
    from entities.yaml.text import read_yaml

    source = read_source(name)
    try:
        variables = read_yaml(source.text)
    except BadInput as error:
        raise StartupError(f"{source.name} {error}.") from None
    if not isinstance(variables, dict):
        raise StartupError(f"{source.name} must map the variables' names to their values.")
    return variables
