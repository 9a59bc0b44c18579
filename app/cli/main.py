"""The entry point. Commands import what they need as they run, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from app.cli.access import commands as token
from app.cli.access import cut_offs, grant_commands, login
from app.cli.actions import commands as actions
from app.cli.clusters import commands
from app.cli.exit_codes import ExitCode, TimedOut
from app.cli.installation import backup, doctor, keys, resume, serve
from app.cli.kubeconfigs import commands as kubeconfigs
from app.cli.live import commands as live
from app.cli.machines import unrecorded
from app.cli.problems import commands as problems
from app.cli.records import commands as records
from app.cli.records import get_command, query
from app.cli.releases import commands as releases
from app.cli.rollouts import commands as rollouts
from app.cli.search import commands as search
from app.cli.versions import commands as versions
from app.cli.vpns import commands as vpn
from app.cli.webhooks import commands as webhooks
from entities.errors import ApiError, StartupError


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Typer would load pydantic to find these flags unset, before a command can show its help.
        if args and args[0] in self.commands:
            self.params, self.add_help_option = [], False
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Otherwise Python reports the broken pipe again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(ExitCode.BROKEN_PIPE) from None


app = typer.Typer(
    cls=_Commands,
    help="A GraphQL API for a fleet of Kubernetes clusters.",
    epilog="Exit codes: 0 success, 1 failure, 2 wrong usage, 3 timeout, 4 differences, 5 no, "
    "6 problems, 7 not all seen, 8 a rollout waits.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    # Loading Rich would double the time that help takes.
    rich_markup_mode=None,
    # Rich tracebacks can show local variables, and those hold secrets.
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command(context_settings={"allow_extra_args": True})(login.login)
app.command()(login.logout)
app.command()(login.whoami)
app.command()(cut_offs.cut_off)
app.command()(grant_commands.can_i)
app.command()(get_command.get)
app.command()(problems.status)
app.command()(records.describe)
app.command()(search.search)
app.command()(search.count)
app.command()(search.images)
app.command()(versions.versions)
app.command()(records.apply)
app.command()(records.diff)
app.command()(records.delete)
app.command()(records.wait)
app.command()(records.retry)
app.command()(records.label)
app.command()(actions.restart)
app.command()(actions.scale)
app.command()(actions.cordon)
app.command()(actions.uncordon)
app.command()(actions.drain)
app.command()(releases.adopt)
app.command()(releases.history)
app.command()(releases.rollback)
app.command()(releases.repair)
app.command()(releases.upgrade)
app.command()(kubeconfigs.kubeconfig)
app.command()(records.events)
app.command()(live.logs)
app.command()(live.manifest)
app.command()(query.query)
app.command()(vpn.gateway)
app.command()(doctor.doctor)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(resume.resume)
commands.app.command()(versions.plan_upgrade)
app.add_typer(commands.app, name="cluster", cls=_Commands)
app.add_typer(grant_commands.app, name="grant", cls=_Commands)
app.add_typer(keys.app, name="keys", cls=_Commands)
app.add_typer(rollouts.app, name="rollout", cls=_Commands)
app.add_typer(token.app, name="token", cls=_Commands)
app.add_typer(unrecorded.app, name="unrecorded", cls=_Commands)
app.add_typer(vpn.app, name="vpn", cls=_Commands)
app.add_typer(webhooks.app, name="webhook", cls=_Commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"fleetgraph {version('fleetgraph')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    pass


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"
    POWERSHELL = "powershell"


@app.command()
def completion(shell: Shell) -> None:
    """Print a shell's completion script. It completes commands, kinds and names."""
    from typer import completion as scripts

    script = scripts.get_completion_script(  # type: ignore[attr-defined]
        prog_name="fleetgraph", complete_var="_FLEETGRAPH_COMPLETE", shell=shell.value
    )
    typer.echo(script)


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


def main(arguments: Sequence[str] | None = None) -> None:
    # The default threshold has the collector walk the SDKs' and the schema's objects all the time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # It would also walk them all several times as Python exits.
    try:
        app(arguments, prog_name="fleetgraph")
    except (ApiError, StartupError) as error:
        _fail(error, ExitCode.FAILURE)
    except TimedOut as error:
        _fail(error, ExitCode.TIMEOUT)


def _fail(error: Exception, code: ExitCode) -> NoReturn:
    from app.cli.client.terminal import note

    note(f"Error: {error}")
    sys.exit(code)
