"""Run as `python -m benchmarks.paging`."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import orjson
import pymongo

from adapters.mongo.indexes import ensure_indexes
from benchmarks.api.load import BadAnswer
from benchmarks.database import throwaway_database
from benchmarks.paging.copies import copy_claims
from benchmarks.paging.measures import Fleet, count_costs, guest_costs, page_costs, search_costs
from benchmarks.paging.report import TARGET_RECORDS, Figures
from benchmarks.seeding import seed_clusters, seed_fleet
from benchmarks.served import served_fleetgraph
from entities.errors import StartupError
from entities.registry import KINDS

_SHORT = 10_000
_CLUSTERS = 5
_DISK_BYTES_PER_RECORD = 6000
_SEEDING_SECONDS = 3600


async def measure(records: int, driver: str) -> Figures:
    """Each list has a database and a server of its own, on one mongod."""
    began = time.monotonic()

    def tell(step: str) -> None:
        sys.stderr.write(f"{time.monotonic() - began:4.0f} s  {step}\n")

    async with AsyncExitStack() as stack:
        small = await stack.enter_async_context(throwaway_database())
        large = await stack.enter_async_context(throwaway_database(small.url))
        tell(f"Storing {_SHORT:,} claims")
        await seed_fleet(small.store, _SHORT, clusters=_CLUSTERS)
        await seed_clusters(large.store, _CLUSTERS)
        # In place of the client's limit for one command.
        with pymongo.timeout(_SEEDING_SECONDS):
            tell(f"Copying them to make {records:,}")
            await copy_claims(small, large, records // _SHORT)
            tell("Building indexes")
            await ensure_indexes(large.store.database, KINDS)
            await large.store.database.client.admin.command("fsync")
        tell("Starting the servers")
        short, long = [
            Fleet(each, await stack.enter_async_context(served_fleetgraph(each, driver=driver)), n)
            for each, n in ((small, _SHORT), (large, records))
        ]
        tell("Measuring")
        pages = await page_costs(short, long)
        counts, searches = await count_costs(long), await search_costs(long)
        searches |= await guest_costs(long)
        tell("Cleaning up")
        return Figures(_SHORT, records, driver, small.version, pages, counts, searches)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.paging",
        description=f"Compares pages of a long list of claims with the first of {_SHORT:,}.",
    )
    parser.add_argument("--records", type=int, default=TARGET_RECORDS, metavar="N")
    parser.add_argument("--driver", choices=("motor", "pymongo"), default="pymongo")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    if options.records < _SHORT or options.records % _SHORT:
        parser.error(f"--records must be a positive multiple of {_SHORT}")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json names a file in {options.json.parent}, which is not a folder")
    folder, needed = tempfile.gettempdir(), options.records * _DISK_BYTES_PER_RECORD
    if shutil.disk_usage(folder).free < needed:
        sys.exit(f"This needs {needed / 1e9:.1f} GB in {folder}. Free some, or set TMPDIR.")
    try:
        figures = asyncio.run(measure(options.records, options.driver))
    except (BadAnswer, StartupError) as error:
        sys.exit(f"No figures were taken: {error}")
    sys.stdout.write(figures.markdown() + "\n")
    if options.json:
        options.json.write_bytes(orjson.dumps(figures.document(), option=orjson.OPT_INDENT_2))


if __name__ == "__main__":
    main()
