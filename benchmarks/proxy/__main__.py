"""`python -m benchmarks.proxy`."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import uvloop

from benchmarks import proxy
from benchmarks.fleet.environment import Failed
from benchmarks.proxy.environment import CLUSTER_NAMES, open_environment
from benchmarks.proxy.measures import small_requests, stream
from entities.base import Document
from entities.errors import StartupError

_ADDED_MS, _EXTRA_MB = 5, 50
_CPU = ("cpuSeconds", "databaseCpuSeconds", "agentCpuSeconds")


async def measure(requests: int, megabytes: int, driver: str | None) -> Document:
    async with open_environment(driver) as environment:
        small = [
            await small_requests(environment, cluster, caller, requests)
            for cluster in CLUSTER_NAMES
            for caller in environment.secrets
        ]
        streams = [
            await stream(environment, cluster, megabytes * 10**6, is_slow=is_slow)
            for cluster in CLUSTER_NAMES
            for is_slow in (True, False)
        ]
    return {"requests": requests, "megabytes": megabytes, "small": small, "streams": streams}


def lines(results: Document) -> Iterator[str]:
    yield (
        f"| {results['requests']:,} small requests | Added at the median "
        "| CPU of the server, MongoDB and the agent | Database reads | Added after a change | |"
    )
    yield "|---|---|---|---|---|---|"
    for each in results["small"]:
        added = each["addedSeconds"] * 1e3
        cpu = ", ".join(f"{each[name] * 1e3:.2f}" for name in _CPU)
        yield (
            f"| A {each['caller']}, {CLUSTER_NAMES[each['cluster']]} | {added:.2f} ms "
            f"| {cpu} ms | {each['reads']:.1f} | {each['addedAfterChangeSeconds'] * 1e3:.2f} ms "
            f"| {_verdict(added, _ADDED_MS, 'ms')} |"
        )
    yield f"\n| A stream of {results['megabytes']:,} MB | More memory | Speed | Server CPU | |"
    yield "|---|---|---|---|---|"
    for each in results["streams"]:
        extra, reader = each["extraBytes"] / 1e6, "slow" if each["isSlow"] else "fast"
        yield (
            f"| To a {reader} reader, {CLUSTER_NAMES[each['cluster']]} | {extra:.1f} MB "
            f"| {each['bytesASecond'] / 1e6:.0f} MB/s | {each['cpuSeconds']:.1f} s "
            f"| {_verdict(extra, _EXTRA_MB, 'MB')} |"
        )


def _verdict(figure: float, target: int, unit: str) -> str:
    return f"under {target} {unit}: {'met' if figure < target else '**missed**'}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.proxy", description=proxy.__doc__)
    parser.add_argument("--requests", type=int, default=1000, help="for each route and caller")
    parser.add_argument("--megabytes", type=int, default=1000, help="of each stream")
    parser.add_argument("--driver", choices=("motor", "pymongo"), help="the server's, for MongoDB")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    options = parser.parse_args()
    if options.requests < 1 or options.megabytes < 1:
        parser.error("--requests and --megabytes must be above 0")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    try:
        results = uvloop.run(measure(options.requests, options.megabytes, options.driver))
    except (Failed, StartupError) as error:
        sys.exit(str(error))
    sys.stdout.write("\n".join(lines(results)) + "\n")
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
