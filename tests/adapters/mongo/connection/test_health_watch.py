"""When the watch gives its verdict. Refusals would hold for the whole process, so none is made."""

import asyncio
import time
from itertools import count

import pytest

from adapters.mongo.connection import health_watch
from entities.timing import TIMING
from tests.support.waiting import eventually, free_port


@pytest.fixture
def outages(monkeypatch, timing):
    """Each is a future that ends with it."""
    found = []

    async def note(answer):
        found.append(answer)
        await asyncio.wait([answer])

    monkeypatch.setattr(health_watch, "_refuse_until", note)
    monkeypatch.setattr(health_watch, "successes", lambda: 0)
    timing(database_ping=0, database_ping_poll=0.001, database_outage=0.05)
    return found


@pytest.fixture
def closed_port():
    return f"mongodb://127.0.0.1:{free_port()}"


async def test_a_database_that_does_not_answer_is_down(outages, closed_port):
    async with health_watch.outages_noticed(closed_port):
        await eventually(lambda: outages)
        assert not outages[0].done()


async def test_it_is_not_down_while_other_calls_succeed(outages, closed_port, monkeypatch):
    looks = count()
    monkeypatch.setattr(health_watch, "successes", looks.__next__)
    async with health_watch.outages_noticed(closed_port):
        await eventually(lambda: outages or next(looks) > 400)
    assert outages == []


async def test_a_stall_of_this_process_is_not_an_outage(outages, closed_port):
    async with health_watch.outages_noticed(closed_port):
        for _ in range(10):
            await asyncio.sleep(0)
            time.sleep(TIMING.database_outage / 2)
    assert outages == []
