"""`fleetgraph unrecorded`: deciding about machines that have no record."""

from typing import Annotated

import typer

from app.cli.connection import AccountOption, DataDirOption, UrlOption, connect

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
def list_machines(
    cluster: ClusterArgument,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """List a cluster's machines that have no record, such as those newer than a backup."""
    from app.cli.client.terminal import note, say, table
    from app.cli.records.columns import plain

    selection = f"unrecordedMachines {{ {' '.join(_COLUMNS.values())} }}"
    query = f"query ($c: String!) {{ infra_getCluster(name: $c) {{ {selection} }} }}"
    found = connect(url, account, data_dir).one(query, c=cluster)["unrecordedMachines"]
    if rows := [[plain(each[field]) for field in _COLUMNS.values()] for each in found]:
        say(table([list(_COLUMNS), *rows]))
    else:
        note("Every machine of the cluster has a record.")


@app.command()
def adopt(
    cluster: ClusterArgument,
    machine: MachineArgument,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Make a machine part of its node pool or control plane again."""
    from app.cli.client.terminal import say

    connect(url, account, data_dir).call(_ADOPT, c=cluster, n=machine)
    say(f"machine/{machine} adopted")


@app.command()
def remove(
    cluster: ClusterArgument,
    machine: MachineArgument,
    destroy_volumes: Annotated[
        bool, typer.Option("--destroy-volumes", help="End it even if it holds local volumes.")
    ] = False,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Drain a machine, and end it with its disk."""
    from app.cli.client.terminal import say

    connect(url, account, data_dir).call(_REMOVE, c=cluster, n=machine, consent=destroy_volumes)
    say(f"machine/{machine} deleting")
