"""Attach simulated clusters to a real server, and report what they cost it."""

import argparse
import os
import platform
import sys
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path

import orjson
import uvloop

from benchmarks.fleet import mirror, objects, report, simulator, subscribers
from benchmarks.fleet.environment import Failed, open_environment
from entities.base import Document
from entities.errors import StartupError
from entities.timing import TIMING
from services.reconcilers.mirror.connection import THOROUGH_EVERY

_PERIODS = {
    "lease renewal and survey": f"{TIMING.lease / 4:g} s",
    "heartbeat": f"{TIMING.mirror_heartbeat} s",
    "version and domain check": f"{TIMING.mirror_heartbeat * THOROUGH_EVERY} s",
    "review of bindings": f"about {TIMING.bindings_review} s",
    "resync": f"{TIMING.resync} s",
    "bookmark": f"{simulator.BOOKMARK_SECONDS} s",
    "watch time-out": "{} to {} s, from a random age".format(*simulator.WATCH_SECONDS),
}


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return number


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.fleet", description=__doc__)
    for name, least, default, meaning in (
        ("--clusters", 1, 1000, "clusters to attach"),
        ("--objects", objects.FEWEST, 200, "objects in each"),
        ("--idle-seconds", 1, 60, "the idle window; a multiple of 60 holds every job evenly"),
        ("--changes", 2, 400, "changes to time"),
        ("--subscribers", 1, 1000, "WebSockets to open"),
    ):
        words = f"{meaning} (default: {default})"
        parser.add_argument(name, type=_at_least(least), default=default, metavar="N", help=words)
    parser.add_argument("--driver", choices=("motor", "pymongo"), help="default: the server's")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    options = parser.parse_args()
    if options.json and not options.json.parent.is_dir():
        parser.error(f"argument --json: there is no directory {options.json.parent}")
    return options


async def _measure(options: argparse.Namespace) -> Document:
    clusters = options.clusters
    async with open_environment(clusters, options.objects, options.driver) as environment:
        results: Document = {
            "clusters": clusters,
            "objects": options.objects,
            "changes": options.changes,
            "subscribers": options.subscribers,
            "idleSeconds": options.idle_seconds,
            "driver": options.driver or "default",
            "periods": _PERIODS,
            "machine": {"cores": os.cpu_count(), "python": platform.python_version()},
            "mongodb": environment.database.version,
        }
        steps: dict[str, Callable[[], Awaitable[Document]]] = {
            "firstSync": lambda: mirror.first_sync(environment, clusters, options.objects),
            "delays": lambda: mirror.delays(environment, clusters, options.changes),
            "idle": lambda: mirror.rest(environment, options.idle_seconds),
            "relist": lambda: mirror.relist(environment),
            "fanOut": lambda: subscribers.fan_out(environment, options.subscribers),
        }
        for name, step in steps.items():
            results[name] = await step()
            sys.stderr.write(f"{name} took {results[name]['seconds']:.0f} s\n")
    return results


def main() -> None:
    options = _options()
    try:
        results = uvloop.run(_measure(options))
    except (Failed, StartupError) as error:
        sys.exit(str(error))
    if options.json:
        targets = [asdict(row) for row in report.rows(results) if row.target]
        content = orjson.dumps(results | {"targets": targets}, option=orjson.OPT_INDENT_2)
        options.json.write_bytes(content)
    sys.stdout.write(report.markdown(results) + "\n")


if __name__ == "__main__":
    main()
