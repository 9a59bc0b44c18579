"""Times `fleetgraph apply` on many manifests. Run as `python -m benchmarks.apply`.

The releases are for attached clusters that never connect, so Helm does not run, even with
`--reconcile`. Each figure is one run of the command, with the server's CPU time during it.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.database import throwaway_database
from benchmarks.served import Served, cpu_seconds, served_fleetgraph

_CLUSTERS = 40
_RELEASE = """\
kind: HelmRelease
clusterName: cluster-{cluster}
metadata: {{name: app-{number}, namespace: apps, labels: {{team: web}}}}
spec:
  chartRepoURL: builtin://charts
  chartName: redis
  values: {{replicas: {replicas}, host: app-{number}.example.com}}
"""


def _write(folder: Path, count: int, replicas: int) -> None:
    for cluster in range(_CLUSTERS):
        documents = [f"kind: BYOKCluster\nmetadata: {{name: cluster-{cluster}}}\n"]
        documents += [
            _RELEASE.format(cluster=cluster, number=number, replicas=replicas)
            for number in range(cluster, count - _CLUSTERS, _CLUSTERS)
        ]
        (folder / f"cluster-{cluster}.yaml").write_text("---\n".join(documents))


async def _apply(server: Served, folder: Path, word: str, expected: int) -> str:
    program = Path(sys.executable).with_name("fleetgraph")
    command = [str(program), "apply", "-f", str(folder), "--set", "bench", "--prune"]
    env = os.environ | {"FLEETGRAPH_URL": server.url, "FLEETGRAPH_TOKEN": server.token}
    began, used = time.monotonic(), cpu_seconds(server.pid)
    process = await asyncio.create_subprocess_exec(*command, env=env, stdout=subprocess.PIPE)
    output, _ = await process.communicate()
    if process.returncode or output.decode().count(f" {word}\n") != expected:
        raise SystemExit(f"The command did not print {word!r} {expected} times.")
    return f"{time.monotonic() - began:.1f} s; {cpu_seconds(server.pid) - used:.1f} s of CPU"


async def measure(count: int, *, reconciles: bool) -> dict[str, str]:
    releases, tenth = count - _CLUSTERS, count // 10
    runs = {
        "All new": (count, 1, "created", count),
        "All unchanged": (count, 1, "unchanged", count),
        "Every release changed": (count, 2, "changed", releases),
        "A tenth pruned": (count - tenth, 2, "deleting", tenth),
    }
    figures, arguments = {}, () if reconciles else ("--role", "api")
    async with (
        throwaway_database() as database,
        served_fleetgraph(database, arguments=arguments) as server,
    ):
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            for name, (listed, replicas, word, expected) in runs.items():
                _write(Path(folder), listed, replicas)
                figures[name] = await _apply(server, Path(folder), word, expected)
                sys.stderr.write(f"{count:,}, {name}: {figures[name]}\n")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.apply", description=__doc__)
    parser.add_argument("manifests", type=int, nargs="*", default=[500, 5_000])
    parser.add_argument("--reconcile", action="store_true", help="Run the server's reconcilers.")
    given = parser.parse_args()
    sizes = given.manifests
    columns = [asyncio.run(measure(each, reconciles=given.reconcile)) for each in sizes]
    rows = [["Run", *(f"{each:,} manifests" for each in sizes)], ["---"] * (len(sizes) + 1)]
    rows += [[name, *(each[name] for each in columns)] for name in columns[0]]
    sys.stdout.write("".join(f"| {' | '.join(row)} |\n" for row in rows))


if __name__ == "__main__":
    main()
