"""Installs the old version twice in each cluster, and then measures both upgrades."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import psutil
from aiohttp import web

from adapters.toolchain import HELM, locate
from benchmarks.database import throwaway_database
from benchmarks.fleet.environment import Failed, graphql
from benchmarks.rollout.chart import NAME, NEW, OLD, Repository
from benchmarks.rollout.clusters import NAMESPACE, open_clusters
from benchmarks.served import cpu_seconds, free_port, served_fleetgraph
from entities.base import Document

_BY_HAND = "by-hand"
_IDLE_SECONDS = 10
_ATTACH = """mutation ($name: String!, $kubeconfig: String) { infra_createBYOKCluster(cluster: {
  displayName: $name, metadata: {name: $name}, visibility: {mode: private}, kubeconfig: $kubeconfig
}) { id } }"""
_CHANGE = "mutation ($r: FleetReleaseIn!) { infra_%sFleetRelease(release: $r) { id } }"
_WAIT = """query ($name: String!) {
  infra_wait(kind: FleetRelease, name: $name, timeoutSeconds: 60) { outcome message }
}"""
_Ask = Callable[..., Awaitable[Any]]


async def measure(count: int, at_once: int) -> Document:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        database = await enter(throwaway_database())
        folder, repository, port = database.directory, Repository(), free_port()
        clusters = await enter(open_clusters(folder))
        charts = web.Server(repository.answer, access_log=None)
        loop = asyncio.get_running_loop()
        stack.callback((await loop.create_server(charts, "127.0.0.1", port)).close)
        kubeconfigs = {f"cluster-{at}": await clusters.add(at) for at in range(count)}

        # Before the server starts, so that its mirror has no part in this.
        by_hand = partial(_by_hand, folder, repository, kubeconfigs, at_once)
        await by_hand("install", OLD)
        helm_alone = await by_hand("upgrade", NEW)

        env = {"FLEETGRAPH_EGRESS_ALLOW": "127.0.0.1/32"}
        server = await enter(served_fleetgraph(database, env=env))
        ask = partial(graphql, await enter(aiohttp.ClientSession()), server.url, server.token)
        for name, kubeconfig in kubeconfigs.items():
            await ask(_ATTACH, name=name, kubeconfig=kubeconfig)
        spec = {
            "chartRepoURL": f"http://127.0.0.1:{port}",
            "chartName": NAME,
            "clusterSelector": "",
            "values": {"host": "${cluster.name}"},
            "stages": [{"name": "all", "maxConcurrent": at_once}],
        }
        await _roll_out(ask, "create", spec | {"chartVersion": OLD})
        assert database.pid
        used = partial(_used_during, server.pid, database.pid)
        idle = await used(asyncio.sleep(_IDLE_SECONDS))
        rollout = await used(_roll_out(ask, "update", {"chartVersion": NEW}))
        for release in (_BY_HAND, NAME):
            if (upgraded := await clusters.count(release, NEW)) != count:
                raise Failed(f"Only {upgraded} of {count} clusters have {release} at {NEW}.")
    return {
        "clusters": count,
        "helmAloneCpuSeconds": helm_alone,
        "rollout": rollout,
        "idle": idle,
        "downloads": repository.requests[NEW],
    }


async def _by_hand(
    folder: Path,
    repository: Repository,
    kubeconfigs: dict[str, str],
    at_once: int,
    verb: str,
    version: str,
) -> float:
    """The CPU seconds. Helm gets the chart as a file, and keeps its caches between runs."""
    helm, chart, limit = await locate(HELM), folder / "chart.tgz", asyncio.Semaphore(at_once)
    chart.write_bytes(repository.archives[version])

    async def run(name: str) -> None:
        (folder / name).write_text(kubeconfigs[name])
        async with limit:
            process = await asyncio.create_subprocess_exec(
                *(helm, verb, _BY_HAND, chart, f"--namespace={NAMESPACE}", f"--set=host={name}"),
                env={"HOME": str(folder), "KUBECONFIG": str(folder / name)},
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
            )
            _, errors = await process.communicate()
        if process.returncode:
            raise Failed(f"helm {verb} failed: {errors.decode()}")

    before = _of_children(os.getpid())
    await asyncio.gather(*map(run, kubeconfigs))
    return _of_children(os.getpid()) - before


async def _roll_out(ask: _Ask, verb: str, spec: Document) -> None:
    await ask(_CHANGE % verb, r={"metadata": {"name": NAME, "namespace": NAMESPACE}, "spec": spec})
    while (waited := await ask(_WAIT, name=NAME))["outcome"] != "REACHED":
        if waited["outcome"] == "FAILED":
            raise Failed(f"The rollout failed: {waited['message']}")


async def _used_during(server: int, database: int, work: Awaitable[None]) -> Document:
    def so_far() -> dict[str, float]:
        return {
            "seconds": time.monotonic(),
            "serverCpuSeconds": cpu_seconds(server),
            "helmCpuSeconds": _of_children(server),
            "databaseCpuSeconds": cpu_seconds(database),
        }

    before = so_far()
    await work
    return {name: figure - before[name] for name, figure in so_far().items()}


def _of_children(pid: int) -> float:
    """The CPU seconds of those that have ended."""
    times = psutil.Process(pid).cpu_times()
    return times.children_user + times.children_system
