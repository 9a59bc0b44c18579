"""The entry point. Commands import what they need as they run, so that `--help` is quick."""

import gc
import sys

import typer

from app.cli import cluster, gateway, serve, token, vpn
from entities.errors import ApiError, StartupError

app = typer.Typer(
    help="A GraphQL API for a fleet of Kubernetes clusters.",
    no_args_is_help=True,
    # Rich tracebacks can show local variables, and those hold secrets.
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(gateway.gateway)
app.add_typer(cluster.app, name="cluster")
app.add_typer(token.app, name="token")
app.add_typer(vpn.app, name="vpn")


@app.command()
def schema() -> None:
    """Print the GraphQL schema."""
    from resolvers.registry import build_schema

    typer.echo(str(build_schema()))


@app.command()
def aws_template() -> None:
    """Print the CloudFormation template that creates a user or role for fleetgraph."""
    from adapters.aws import stack_template

    typer.echo(stack_template(), nl=False)


@app.command()
def gcp_role() -> None:
    """Print the custom IAM role that a Google Cloud service account needs."""
    from adapters.gcp import role_definition

    typer.echo(role_definition(), nl=False)


def main() -> None:
    # The default threshold has the collector walk the SDKs' and the schema's objects all the time.
    gc.set_threshold(50_000)
    try:
        app()
    except (ApiError, StartupError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
