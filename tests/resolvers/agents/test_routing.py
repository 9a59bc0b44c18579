"""Which requests go down a tunnel. Its far end answers `ok`, or never for a watch."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

from adapters.agent import for_user
from adapters.agent_program.tunnel import MAX_USER_STREAMS, Tunnel
from adapters.system.tasks import Tasks, stop
from entities.agents.bundle import AgentBundle
from entities.clusters.cluster import CLUSTERS
from services.agents.sign_in import Greeting, sign_in
from tests.adapters.agent_program.test_streams import Link
from tests.adapters.system.test_memory_transport import streams_to
from tests.support.api import operations as ops
from tests.support.components.agents import ROTATE, token_of
from tests.support.waiting import eventually

UPGRADE = "Connection: Upgrade\r\nUpgrade: websocket\r\n"


@asynccontextmanager
async def agent_of(backend, api, *, carries_upgrades=True):
    """Yields a function that sends a request, and the agent's end of the tunnel."""
    tunnels, tasks, writers = backend.connector.tunnels, Tasks(), []
    there, back = asyncio.Queue(), asyncio.Queue()

    async def answer(stream, head):
        if b"/watch" not in head:
            await stream.write(b"ok")
            stream.close()

    async def link():
        return Link(back, there)

    async def send(path="/", headers="", *, is_user=True):
        cluster = await backend.store.records(CLUSTERS, api.account).get({})
        access = tunnels.access(cluster)
        token = (for_user(access) if is_user else access).token
        reader, writer = streams_to(tunnels.protocol_for(cluster))
        writers.append(writer)
        login = f"Authorization: Bearer {token}\r\nImpersonate-User: ci\r\n"
        writer.write(f"GET {path} HTTP/1.1\r\n{login}{headers}\r\n".encode())
        return None if path == "/watch" else (await reader.read(9999)).decode()

    await ops.create_cluster(api, "c")
    greeting = Greeting(await token_of(api, "c"), "1", "a-uid", "127.0.0.1", carries_upgrades)
    public = replace(backend, agent_bundle=AgentBundle("https://fleet.test", None, "python", b""))
    agent = Tunnel(Link(there, back), lambda *opened: tasks.start(answer(*opened)))
    tasks.start(tunnels.hold(await sign_in(public, greeting), link)), tasks.start(agent.run())
    try:
        yield send, agent
    finally:
        for each in writers:
            each.close()
        await stop(*tasks)


async def test_users_fill_only_their_share_of_a_tunnel(backend, api):
    async with agent_of(backend, api) as (send, agent):
        for _ in range(MAX_USER_STREAMS):
            await send("/watch")
        await eventually(lambda: len(agent.streams) == MAX_USER_STREAMS)

        refused = await send()

        assert refused.startswith("HTTP/1.1 429")
        assert "Retry-After" in refused
        assert await send(is_user=False) == "ok"


async def test_an_old_agent_gets_no_upgrade_request_and_the_user_is_told_why(backend, api):
    async with agent_of(backend, api, carries_upgrades=False) as (send, _):
        assert await send() == "ok"

        refused = await send(headers=UPGRADE)

    assert refused.startswith("HTTP/1.1 501")
    assert "infra_upgradeHelmKloudliteAgent" in refused


async def test_no_request_uses_a_tunnel_after_its_tokens_rotation(backend, api):
    async with agent_of(backend, api) as (send, _):
        assert await send() == await send(headers=UPGRADE) == "ok"

        await api.call(ROTATE, name="c")

        assert "no agent is connected" in await send()
