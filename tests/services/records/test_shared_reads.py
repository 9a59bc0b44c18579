import asyncio

import pytest

from services.records.shared_reads import SharedReads


class Source:
    """Each read takes the value when it begins, and answers when it is let go."""

    def __init__(self):
        self.value, self.reads = "old", 0
        self.has_begun, self.may_answer = asyncio.Event(), asyncio.Event()

    async def read(self):
        value, self.reads = self.value, self.reads + 1
        self.has_begun.set()
        await self.may_answer.wait()
        if isinstance(value, Exception):
            raise value
        return value


async def test_those_who_ask_together_share_a_read_for_each_key():
    shared, source = SharedReads(), Source()
    source.may_answer.set()
    answers = await asyncio.gather(*(shared.read(key, source.read) for key in "aaabb"))
    assert (answers, source.reads) == (["old"] * 5, 2)


async def test_whoever_asks_after_a_write_never_gets_a_read_that_began_before_it():
    shared, source = SharedReads(), Source()
    early = asyncio.ensure_future(shared.read("key", source.read))
    await source.has_begun.wait()
    source.value = "new"
    late = asyncio.gather(*(shared.read("key", source.read) for _ in range(3)))
    await asyncio.sleep(0)
    source.may_answer.set()
    assert (await early, await late, source.reads) == ("old", ["new"] * 3, 2)


async def test_a_stuck_read_holds_up_no_later_one():
    shared, stuck, source = SharedReads(), Source(), Source()
    early = asyncio.ensure_future(shared.read("key", stuck.read))
    await stuck.has_begun.wait()
    source.may_answer.set()
    assert await shared.read("key", source.read) == "old"
    stuck.may_answer.set()
    await early


async def test_a_sharer_that_leaves_does_not_take_the_answer_from_the_others():
    shared, source = SharedReads(), Source()
    source.value = LookupError("gone")
    leaver, stayer = (asyncio.ensure_future(shared.read("key", source.read)) for _ in range(2))
    await source.has_begun.wait()
    leaver.cancel()
    source.may_answer.set()
    with pytest.raises(LookupError):
        await stayer


async def test_a_read_that_is_cancelled_before_it_begins_leaves_nobody_waiting():
    tasks, stuck, source = [], Source(), Source()

    def start(work):
        tasks.append(asyncio.ensure_future(work))
        return tasks[-1]

    shared = SharedReads(start)
    early = asyncio.ensure_future(shared.read("key", stuck.read))
    await stuck.has_begun.wait()
    late = asyncio.ensure_future(shared.read("key", stuck.read))
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    await asyncio.wait([early, late])
    assert early.cancelled()
    assert late.cancelled()
    source.may_answer.set()
    assert await shared.read("key", source.read) == "old"
