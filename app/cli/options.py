"""The arguments and options that several commands share."""

import re
from enum import StrEnum
from typing import Annotated

import typer

DEFAULT_TIMEOUT = "30m"
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"
    NAME = "name"


def seconds_in(duration: str) -> int:
    if not re.fullmatch(r"\d{1,9}|(\d{1,4}[dhms]){1,4}", duration):
        raise typer.BadParameter("write a duration as 90s, 10m, 1h30m or 2d.")
    parts = re.findall(r"(\d+)(\D?)", duration)
    return sum(int(number) * _UNITS[unit] for number, unit in parts)


def all_of(selectors: list[str] | None) -> str | None:
    """One selector. Keeping only the last, as kubectl does, would delete more than was asked."""
    if selectors and not all(each.strip() for each in selectors):
        raise typer.BadParameter("-l is empty.")
    return ",".join(selectors) if selectors else None


def complete_target(ctx: typer.Context, incomplete: str) -> list[str]:
    from app.cli.records.completion import kinds_or_names

    return kinds_or_names(ctx.params, list(ctx.params.get("words") or ctx.args), incomplete)


def complete_cluster(ctx: typer.Context) -> list[str]:
    from app.cli.records.completion import names

    return names(ctx.params | {"cluster": None}, "cluster")


Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="KIND [NAME] | KIND/NAME",
        help="Such as `clusters`, `release shop` or `cluster/prod`.",
        autocompletion=complete_target,
    ),
]
ClusterOption = Annotated[
    str | None,
    typer.Option(
        "--cluster", "-c", metavar="NAME", help="In this cluster.", autocompletion=complete_cluster
    ),
]
NamespaceOption = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="In this namespace.")
]
VpnOption = Annotated[str | None, typer.Option(metavar="NAME", help="In this VPN, for devices.")]
SelectorOption = Annotated[
    list[str] | None,
    typer.Option(
        "--selector", "-l", metavar="LABELS", help="Such as `env=prod,!canary`. May be repeated."
    ),
]
OutputOption = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]
_FILES = typer.Option(
    "--filename",
    "-f",
    metavar="PATH",
    help="A manifest, a folder of them, or - for standard input. May be repeated.",
)
FilesOption = Annotated[list[str], _FILES]
OptionalFilesOption = Annotated[list[str] | None, _FILES]
RecursiveOption = Annotated[
    bool, typer.Option("--recursive", "-R", help="Also read the folders in a folder.")
]
SetOption = Annotated[
    str | None,
    typer.Option(
        "--set",
        metavar="NAME",
        help="Name these manifests as a set: a field that it gave before and now omits reverts.",
    ),
]
PruneOption = Annotated[
    bool, typer.Option("--prune", help="Delete what the set applied before and no longer lists.")
]
PruneClustersOption = Annotated[
    bool, typer.Option("--prune-clusters", help="Let --prune delete or detach clusters too.")
]
MaxPruneOption = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=2**31 - 1,
        metavar="COUNT",
        help="The most records that --prune may delete; half of the set by default.",
    ),
]
WaitOption = Annotated[bool, typer.Option("--wait", help="Wait until ready.")]
TimeoutOption = Annotated[
    str, typer.Option(metavar="DURATION", help="How long to wait in all. 0 looks once.")
]
OneNamespaceOption = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="By default the namespace `default`."),
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Have the cluster check it, and change nothing.")
]
GracePeriodOption = Annotated[
    int,
    typer.Option(
        min=-1,
        max=2**31 - 1,
        metavar="SECONDS",
        help="How long a pod has to end; -1: its own time.",
    ),
]


def refuse_empty(given: dict[str, str | None]) -> None:
    """Most likely a script's variable is not set. Ignoring it would choose everything."""
    for option, value in given.items():
        if value is not None and not value.strip():
            raise typer.BadParameter(f"{option} is empty.")
