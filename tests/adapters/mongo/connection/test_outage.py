"""Refusals hold for the whole process, so no test here waits while they do."""

import asyncio

import pytest
from pymongo.errors import OperationFailure

from adapters.mongo.connection import outage
from adapters.mongo.failures import translated
from entities.errors import Unavailable


@pytest.fixture(autouse=True)
def only_our_calls(monkeypatch):
    """Other tests' installations are at work in the background."""
    interrupt = outage.interrupt_calls

    def interrupt_ours():
        with monkeypatch.context() as patch:
            ours = [each for each in outage._calls if each.task.get_name() == "ours"]
            patch.setattr(outage, "_calls", dict.fromkeys(ours))
            interrupt()

    monkeypatch.setattr(outage, "interrupt_calls", interrupt_ours)


async def begun(work):
    task = asyncio.create_task(work, name="ours")
    await asyncio.sleep(0)
    return task


async def hang():
    with translated():
        await asyncio.Future()


async def test_a_call_is_refused_during_an_outage_and_only_then():
    with outage.refusing_calls(), pytest.raises(Unavailable):
        await hang()
    with translated():
        pass


async def test_a_lack_of_disk_space_is_named():
    with pytest.raises(Unavailable, match="disk is too full"), translated():
        raise OperationFailure("available disk space is less than required", 14031)


async def test_a_waiting_call_and_then_its_clean_up_end_with_unavailable():
    async def transaction():
        with translated():
            try:
                await hang()
            finally:
                await asyncio.Future()

    task = await begun(transaction())
    for _ in range(2):
        assert not task.done()
        outage.interrupt_calls()
        await asyncio.sleep(0)
    assert isinstance(task.exception(), Unavailable)
    assert task.cancelling() == 0


async def test_a_task_that_is_stopped_at_the_same_moment_still_stops():
    task = await begun(hang())
    outage.interrupt_calls()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
