"""The two measurements. Each fails if an answer is wrong or short."""

import asyncio
import time
from statistics import median

import aiohttp

from benchmarks.fleet.environment import Failed
from benchmarks.proxy.api_server import LOG, SMALL
from benchmarks.proxy.environment import Environment
from benchmarks.served import cpu_seconds, rss_bytes
from entities.access.accounts import ACCOUNTS, DEFAULT_ACCOUNT
from entities.base import Document

SLOW_BYTES_A_SECOND = 40e6
_STALL_SECONDS = 2
_WARM_UP = 20


async def small_requests(
    environment: Environment, cluster: str, caller: str, count: int
) -> Document:
    """One at a time, in turn with the same request sent straight to the API server.

    A further tenth each follow a write that makes the server read the caller's records again.
    """
    headers = {"Authorization": f"Bearer {environment.secrets[caller]}"}

    async def seconds(url: str) -> float:
        started = time.perf_counter()
        async with environment.http.get(url + SMALL, headers=headers) as response:
            await _require_success(response)
            await response.read()
        return time.perf_counter() - started

    async def added(pairs: int, *, after_change: bool = False) -> float:
        straight, proxied = [], []
        for _ in range(pairs):
            if after_change:
                await accounts.set({}, {"displayName": "bench"})
            straight.append(await seconds(environment.cluster_url))
            proxied.append(await seconds(environment.proxy_url(cluster)))
        return median(proxied) - median(straight)

    accounts = environment.database.store.records(ACCOUNTS, DEFAULT_ACCOUNT)
    await added(_WARM_UP)
    before = await _used(environment)
    usual = await added(count)
    after = await _used(environment)
    return {
        "cluster": cluster,
        "caller": caller,
        "addedSeconds": usual,
        "addedAfterChangeSeconds": await added(count // 10 + 1, after_change=True),
        **{name: (after[name] - before[name]) / count for name in after},
    }


async def _used(environment: Environment) -> dict[str, float]:
    database = environment.database
    assert database.pid
    commands = (await database.store.database.command("serverStatus"))["metrics"]["commands"]
    return {
        "cpuSeconds": cpu_seconds(environment.server.pid),
        "databaseCpuSeconds": cpu_seconds(database.pid),
        "agentCpuSeconds": cpu_seconds(environment.agent.pid),
        "reads": sum(commands[name]["total"] for name in ("find", "aggregate")),
    }


async def stream(environment: Environment, cluster: str, size: int, *, is_slow: bool) -> Document:
    """A slow reader first stalls, and then keeps to its pace."""
    pid = environment.server.pid
    before = most = rss_bytes(pid)
    started, cpu, received = time.monotonic(), cpu_seconds(pid), 0
    async with environment.http.get(
        environment.proxy_url(cluster) + LOG,
        params={"follow": "true", "limitBytes": size},
        headers={"Authorization": f"Bearer {environment.secrets['member']}"},
        timeout=aiohttp.ClientTimeout(),
    ) as response:
        await _require_success(response)
        async for part in response.content.iter_any():
            received += len(part)
            if is_slow:
                due = started + _STALL_SECONDS + received / SLOW_BYTES_A_SECOND
                await asyncio.sleep(due - time.monotonic())
            most = max(most, rss_bytes(pid))
    if received < size:
        raise Failed(f"The server passed on {received} of {size} bytes")
    return {
        "cluster": cluster,
        "isSlow": is_slow,
        "extraBytes": most - before,
        "bytesASecond": received / (time.monotonic() - started),
        "cpuSeconds": cpu_seconds(pid) - cpu,
    }


async def _require_success(response: aiohttp.ClientResponse) -> None:
    if response.status != 200:
        raise Failed(f"The server answered with status {response.status}: {await response.text()}")
