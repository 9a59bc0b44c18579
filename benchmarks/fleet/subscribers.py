"""Measures what WebSocket subscribers cost, when each change goes to all of them."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack

import aiohttp
from pymongo.read_concern import ReadConcern

from benchmarks.fleet.environment import Environment, Failed, cluster_name
from benchmarks.fleet.usage import usage
from entities.base import Document

CHANGES = 20
_CONNECTING_AT_ONCE = 20
_ANSWER_SECONDS = 120
_SUBSCRIPTION = """subscription ($cluster: String!) {
  infra_recordChanges(kind: Pod, clusterName: $cluster) {
    type name record { ... on Pod { status { phase restarts } } }
  }
}"""
_Socket = aiohttp.ClientWebSocketResponse


async def fan_out(environment: Environment, count: int) -> Document:
    streams_before, door = (
        await _change_streams(environment),
        asyncio.Semaphore(_CONNECTING_AT_ONCE),
    )
    async with AsyncExitStack() as stack:

        async def subscriber() -> _Socket:
            async with door:
                # Browsers offer compression too.
                opening = environment.http.ws_connect(
                    f"{environment.server.url}/graphql",
                    protocols=["graphql-transport-ws"],
                    compress=15,
                )
                return await _subscribed(await stack.enter_async_context(opening), environment)

        with usage(environment) as before:
            pass
        sockets = await asyncio.gather(*(subscriber() for _ in range(count)))
        with usage(environment) as figures:
            taken = [await _reach_all(environment, sockets) for _ in range(CHANGES)]
        return figures | {
            "streamsBefore": streams_before,
            "streamsAfter": await _change_streams(environment),
            "addedBytes": figures["serverBytes"] - before["serverBytes"],
            "cpuSecondsPerChange": figures["serverCpuSeconds"] / CHANGES,
            "secondsToReachAll": statistics.median(taken),
        }


async def _subscribed(socket: _Socket, environment: Environment) -> _Socket:
    credentials = {"Authorization": f"Bearer {environment.server.token}"}
    await socket.send_json({"type": "connection_init", "payload": credentials})
    await socket.receive_json(timeout=_ANSWER_SECONDS)
    payload = {"query": _SUBSCRIPTION, "variables": {"cluster": cluster_name(0)}}
    await socket.send_json({"type": "subscribe", "id": "1", "payload": payload})
    await _next_change(socket)
    return socket


async def _reach_all(environment: Environment, sockets: list[_Socket]) -> float:
    change = await environment.order("change", cluster=0)
    for told in await asyncio.gather(*map(_next_change, sockets)):
        if told["record"]["status"]["restarts"] != change["restarts"]:
            raise Failed(f"A subscriber was told {told} of the change {change}.")
    return float(time.monotonic() - change["at"])


async def _next_change(socket: _Socket) -> Document:
    frame = await socket.receive(timeout=_ANSWER_SECONDS)
    if frame.type is not aiohttp.WSMsgType.TEXT or (message := frame.json())["type"] != "next":
        raise Failed(f"A subscriber was sent {frame}.")
    change: Document = message["payload"]["data"]["infra_recordChanges"]
    return change


async def _change_streams(environment: Environment) -> int:
    """A cursor is not listed while it passes from idle to busy, so several looks are merged."""
    database, cursors = environment.database.store.database, set()
    pipeline: list[Document] = [
        {"$currentOp": {"idleCursors": True}},
        {"$match": {"cursor.tailable": True, "ns": {"$regex": f"^{database.name}\\."}}},
    ]
    admin = database.client.admin.with_options(read_concern=ReadConcern("local"))
    for _ in range(5):
        async for each in await admin.aggregate(pipeline):
            cursors.add(each["cursor"]["cursorId"])
        await asyncio.sleep(0.05)
    return len(cursors)
