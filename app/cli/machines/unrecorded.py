"""`fleetgraph unrecorded`: deciding about machines that have no record."""

from typing import Annotated

import typer

from app.cli.connection import Connect, calls_api

app = typer.Typer(help="Decide about machines that have no record.", no_args_is_help=True)

ClusterArgument = Annotated[str, typer.Argument(help="The managed cluster.")]
MachineArgument = Annotated[str, typer.Argument(help="The machine's name.")]
_COLUMNS = {
    "NAME": "name",
    "ROLE": "role",
    "POOL": "poolName",
    "REGION": "region",
    "INSTANCE": "instanceId",
    "STATE": "instanceState",
    "NODE": "hasNode",
}
_ADOPT = """mutation ($c: String!, $n: String!) {
  infra_adoptUnrecordedMachine(clusterName: $c, name: $n) { id }
}"""
_REMOVE = """mutation ($c: String!, $n: String!, $consent: Boolean) {
  infra_removeUnrecordedMachine(clusterName: $c, name: $n, destroyVolumes: $consent) { id }
}"""


@app.command("list")
@calls_api
def list_machines(connect: Connect, cluster: ClusterArgument) -> None:
    """List a cluster's machines that have no record, such as those newer than a backup."""
    from app.cli.client.terminal import note, say, table
    from app.cli.kinds.columns import plain

    selection = f"unrecordedMachines {{ {' '.join(_COLUMNS.values())} }}"
    query = f"query ($c: String!) {{ infra_getCluster(name: $c) {{ {selection} }} }}"
    found = connect().one(query, c=cluster)["unrecordedMachines"]
    if rows := [[plain(each[field]) for field in _COLUMNS.values()] for each in found]:
        say(table([list(_COLUMNS), *rows]))
    else:
        note("Every machine of the cluster has a record.")


@app.command()
@calls_api
def adopt(connect: Connect, cluster: ClusterArgument, machine: MachineArgument) -> None:
    """Make a machine part of its node pool or control plane again."""
    from app.cli.client.terminal import say

    connect().call(_ADOPT, c=cluster, n=machine)
    say(f"machine/{machine} adopted")


@app.command()
@calls_api
def remove(
    connect: Connect,
    cluster: ClusterArgument,
    machine: MachineArgument,
    destroy_volumes: Annotated[
        bool, typer.Option("--destroy-volumes", help="End it even if it holds local volumes.")
    ] = False,
) -> None:
    """Drain a machine, and end it with its disk."""
    from app.cli.client.terminal import say

    connect().call(_REMOVE, c=cluster, n=machine, consent=destroy_volumes)
    say(f"machine/{machine} deleting")
