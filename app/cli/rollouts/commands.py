"""The commands that follow and steer the rollout of a fleet release or a fleet upgrade."""

from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api, not_empty

app = typer.Typer(help="Follow and steer a fleet release or a fleet upgrade.", no_args_is_help=True)

_Name = Annotated[
    str, typer.Argument(callback=not_empty, help="Such as `shop`, or `fleetupgrade/spring`.")
]


@app.command()
@calls_api
def status(
    connect: Connect,
    name: _Name,
    watch: Annotated[
        bool, typer.Option("--watch/--no-watch", help="Follow it until it ends or needs somebody.")
    ] = True,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
    output: o.OutputOption = o.Format.TABLE,
) -> None:
    """Follow each cluster's state. Exits with 1 if it fails, 8 if it waits."""
    from app.cli.rollouts.following import show

    show(connect(), name, o.seconds_in(timeout) if watch else None, output)


@app.command()
@calls_api
def pause(connect: Connect, name: _Name) -> None:
    """Start no further cluster. Those that have started go on."""
    from app.cli.rollouts.steering import steer

    steer(connect(), "infra_pause{}", name, "paused")


@app.command()
@calls_api
def resume(connect: Connect, name: _Name) -> None:
    """End a pause."""
    from app.cli.rollouts.steering import steer

    steer(connect(), "infra_resume{}", name, "resumed")


@app.command()
@calls_api
def approve(
    connect: Connect,
    name: _Name,
    revision: Annotated[int, typer.Option(min=1, help="The one that you have reviewed.")],
    stage: Annotated[str, typer.Option(help="The one that awaits approval.")],
) -> None:
    """Let one revision into one stage."""
    from app.cli.rollouts.steering import steer

    steer(connect(), "infra_approve{}", name, "approved", revision=revision, stage=stage)


@app.command()
@calls_api
def retry(connect: Connect, name: _Name, cluster: o.ClusterOption = None) -> None:
    """Try the revision again where it failed or was rolled back, or on one skipped cluster."""
    from app.cli.rollouts.steering import steer

    o.refuse_empty({"--cluster": cluster})
    steer(connect(), "infra_retry{}", name, "retried", clusterName=cluster)


@app.command()
@calls_api
def skip(
    connect: Connect,
    name: _Name,
    cluster: Annotated[str, typer.Option("--cluster", "-c", help="The cluster to leave out.")],
) -> None:
    """Go on without one cluster, until the next revision."""
    from app.cli.rollouts.steering import steer

    steer(connect(), "infra_skip{}Cluster", name, f"skips {cluster}", clusterName=cluster)


@app.command()
@calls_api
def undo(connect: Connect, name: _Name) -> None:
    """Roll back the clusters that the present revision has changed."""
    from app.cli.rollouts.steering import steer

    steer(connect(), "infra_rollbackRollout", name, "is being rolled back")


@app.command()
@calls_api
def upgrade(connect: Connect, name: _Name) -> None:
    """Roll out the newest version of the chart that its chartVersion allows."""
    from app.cli.rollouts.steering import steer

    steer(connect(), "infra_upgradeFleetRelease", name, "has the newest version")


@app.command()
@calls_api
def confirm_removal(
    connect: Connect,
    name: _Name,
    clusters: Annotated[list[str], typer.Argument(help="Those that it no longer selects.")],
) -> None:
    """Uninstall from clusters whose removal is held."""
    from app.cli.rollouts.steering import steer

    done = f"is being uninstalled from {', '.join(clusters)}"
    steer(connect(), "infra_confirmRolloutRemoval", name, done, clusterNames=clusters)
