"""`python -m benchmarks.rollout`."""

import argparse
import asyncio
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import rollout
from benchmarks.fleet.environment import Failed
from benchmarks.rollout.clusters import MAX_CLUSTERS
from benchmarks.rollout.measures import measure
from entities.base import Document
from entities.errors import StartupError

_TIMES_HELM = 1.3
_PARTS = ("helmCpuSeconds", "serverCpuSeconds", "databaseCpuSeconds")


def lines(results: Document) -> Iterator[str]:
    alone, used, idle = results["helmAloneCpuSeconds"], results["rollout"], results["idle"]
    parts = [used[each] for each in _PARTS]
    at_rest = [idle[each] / idle["seconds"] * used["seconds"] for each in _PARTS]
    yield f"| CPU seconds for {results['clusters']:,} clusters | Helm | Server | MongoDB | In all |"
    yield "|---|---|---|---|---|"
    rows = {
        "`helm upgrade` for each": [alone, 0, 0],
        f"The rollout, which took {used['seconds']:.0f} s": parts,
        "As long without a rollout": at_rest,
    }
    for title, row in rows.items():
        yield f"| {title} | {' | '.join(f'{each:.1f}' for each in (*row, sum(row)))} |"
    ratio, downloads = sum(parts) / alone, results["downloads"]
    yield f"\n{ratio:.2f} times Helm's CPU; at most {_TIMES_HELM}: {_verdict(ratio <= _TIMES_HELM)}"
    yield f"Downloads of the chart: {downloads}; one: {_verdict(downloads == 1)}"


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.rollout", description=rollout.__doc__)
    parser.add_argument("--clusters", type=int, default=100, help="how many are attached")
    parser.add_argument("--at-once", type=int, default=10, help="how many are upgraded at once")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    options = parser.parse_args()
    if not (1 <= options.clusters <= MAX_CLUSTERS and options.at_once >= 1):
        parser.error(f"--clusters must be from 1 to {MAX_CLUSTERS:,}, and --at-once above 0")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    try:
        # uvloop logs an error for many of the TLS connections that Helm drops.
        results = asyncio.run(measure(options.clusters, options.at_once))
    except (Failed, StartupError) as error:
        sys.exit(str(error))
    sys.stdout.write("\n".join(lines(results)) + "\n")
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
