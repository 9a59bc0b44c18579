"""The command line of the API benchmark."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, TypeVar

import orjson
import typer
import uvloop

from benchmarks.api.comparison import compare
from benchmarks.api.contenders import CONTENDERS
from benchmarks.api.load import BadAnswer
from benchmarks.api.rounds import Pace
from benchmarks.api.workloads import WORKLOADS
from entities.errors import StartupError

T = TypeVar("T")

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    servers: Annotated[str, typer.Option(help="Separated by commas.")] = ",".join(CONTENDERS),
    workloads: Annotated[str, typer.Option(help="Separated by commas.")] = ",".join(WORKLOADS),
    rounds: Annotated[int, typer.Option(min=1, help="Turns of each server at each workload.")] = 5,
    seconds: Annotated[float, typer.Option(min=0.01, help="The length of a turn.")] = 1.0,
    warm_up: Annotated[
        float, typer.Option(min=0, help="Seconds for V8 to settle on each workload.")
    ] = 5.0,
    concurrency: Annotated[int, typer.Option(min=1, max=512, help="Requests under way.")] = 16,
    records: Annotated[int, typer.Option(min=200, help="Claims to seed.")] = 10_000,
    mongo_url: Annotated[
        str | None, typer.Option(help="A replica set to make the throwaway database in.")
    ] = None,
    json: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write the figures to this file.")
    ] = None,
) -> None:
    """Measure fleetgraph beside stock Strawberry, Apollo Server and Mercurius."""
    contenders = _chosen(CONTENDERS, servers, "--servers")
    chosen = _chosen(WORKLOADS, workloads, "--workloads")
    if not contenders[0].is_ours:
        raise typer.BadParameter(
            "add pymongo or motor, whose answers the others must match", param_hint="--servers"
        )
    if json and not json.parent.is_dir():
        raise typer.BadParameter(f"make the folder {json.parent} first", param_hint="--json")
    pace = Pace(rounds, seconds, warm_up, concurrency)
    try:
        report = uvloop.run(compare(contenders, chosen, pace, records, mongo_url))
    except (BadAnswer, StartupError) as error:
        sys.exit(f"Error: {error}")
    sys.stdout.write(report.markdown())
    if json:
        json.write_bytes(orjson.dumps(report.document(), option=orjson.OPT_INDENT_2) + b"\n")


def _chosen(choices: Mapping[str, T], names: str, option: str) -> list[T]:
    wanted = {name.strip() for name in names.split(",")}
    if unknown := wanted - choices.keys():
        raise typer.BadParameter(
            f"{min(unknown)!r} is not one of {', '.join(choices)}", param_hint=option
        )
    return [each for name, each in choices.items() if name in wanted]


if __name__ == "__main__":
    app(prog_name="python -m benchmarks.api")
