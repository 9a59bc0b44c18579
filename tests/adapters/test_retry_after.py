"""The programs that call the server leave it alone for as long as it asks."""

import asyncio
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from adapters.agent_program import main
from adapters.agent_program.websocket import WebSocket
from adapters.wireguard import server
from entities.errors import Unavailable
from entities.vpns.gateway_protocol import HubPlan
from tests.support.components.canned_http import Answer, serving

SLOW_DOWN = Answer(429, "Slow down", {"Retry-After": "40"})


async def test_a_gateway_sends_nothing_meanwhile(monkeypatch):
    moment, calls = 0, []
    monkeypatch.setattr(server, "time", SimpleNamespace(monotonic=lambda: moment))
    with serving(lambda _: calls.append(moment) or SLOW_DOWN) as url:
        async with aclosing(server.GatewayServer(url, "secret", lambda: None, HubPlan)) as client:
            for step in (0, 39, 2):
                moment += step
                with pytest.raises(Unavailable, match="429"):
                    await client.new_plan()
    assert calls == [0, 41]


async def test_an_agent_adds_it_to_its_pause(monkeypatch):
    class Paused(Exception):
        pass

    async def sleep(seconds):
        raise Paused(int(seconds))

    monkeypatch.setattr(main, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    with serving(lambda _: SLOW_DOWN) as url:
        agent = main.Agent(None)
        agent._connect = lambda: WebSocket.connect(f"{url}/", None, {})
        with pytest.raises(Paused, match=r"^40$"):
            await agent.run()
