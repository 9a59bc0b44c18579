"""`fleetgraph cluster pause-upgrade` and `resume-upgrade`."""

from typing import Annotated

import typer

from app.cli.connection import Connect, calls_api
from app.cli.options import complete_cluster

_PAUSE = "mutation ($name: String!) { infra_pauseClusterUpgrade(name: $name) { id } }"
_RESUME = """mutation ($name: String!, $destroy: Boolean) {
  infra_resumeClusterUpgrade(name: $name, destroyVolumes: $destroy) { paused }
}"""
_Name = Annotated[str, typer.Argument(help="The cluster's name.", autocompletion=complete_cluster)]


@calls_api
def pause_upgrade(connect: Connect, name: _Name) -> None:
    """Replace no further machine. A replacement that has begun is finished."""
    from app.cli.client.terminal import say

    connect().call(_PAUSE, name=name)
    say(f"cluster/{name} upgrade paused")


@calls_api
def resume_upgrade(
    connect: Connect,
    name: _Name,
    destroy_volumes: Annotated[
        bool,
        typer.Option(
            "--destroy-volumes",
            help="Agree to lose the local volumes of all machines that are now to be replaced.",
        ),
    ] = False,
) -> None:
    """Go on replacing machines, after a pause or after a machine that did not join."""
    from app.cli.client.terminal import say

    is_paused = connect().one(_RESUME, name=name, destroy=destroy_volumes)["paused"]
    say(f"cluster/{name} upgrade resumed" + (", but the cluster itself is paused" * is_paused))
