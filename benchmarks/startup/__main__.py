"""`python -m benchmarks.startup`."""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import startup
from benchmarks.api.load import BadAnswer
from benchmarks.database import throwaway_database
from benchmarks.startup import report
from benchmarks.startup.scaling import throughput
from benchmarks.startup.starts import CLAIMS, QUERIES, Installation
from entities.base import Document
from entities.errors import StartupError


async def measure(starts: int, seconds: float) -> Document:
    results: Document = {
        "starts": starts,
        "claims": CLAIMS,
        "queries": QUERIES,
        "cores": os.cpu_count(),
    }
    with tempfile.TemporaryDirectory(prefix="bench-") as directory:
        embedded = Installation(Path(directory))
        await embedded.populate()
        results["embedded"] = await embedded.warm_starts(starts)
    async with throwaway_database() as database:
        external = Installation(database.directory / "data", database.url)
        await external.populate()
        results["external"] = await external.warm_starts(starts, database.pid)
        results["throughput"] = [await throughput(external, each, seconds) for each in (1, 2)]
    return results | {"rows": list(report.rows(results))}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.startup", description=startup.__doc__)
    parser.add_argument("--starts", type=int, default=5, help="warm starts with each database")
    parser.add_argument("--seconds", type=float, default=5, help="of load for each worker count")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    options = parser.parse_args()
    if options.starts < 1 or options.seconds <= 0:
        parser.error("--starts and --seconds must be above 0")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    try:
        results = asyncio.run(measure(options.starts, options.seconds))
    except (BadAnswer, StartupError) as error:
        sys.exit(f"The server failed: {error}")
    sys.stdout.write(report.markdown(results) + "\n")
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
