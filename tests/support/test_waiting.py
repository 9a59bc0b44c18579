import asyncio

import pytest

from tests.support.waiting import alongside


async def test_work_alongside_others_gives_its_result():
    assert await alongside(asyncio.sleep(0, "done"), asyncio.Future()) == "done"


async def test_it_fails_if_the_background_ends_first():
    with pytest.raises(AssertionError, match="ended first"):
        await alongside(asyncio.Future(), asyncio.sleep(0))


async def test_it_fails_if_the_work_never_ends():
    with pytest.raises(AssertionError, match="still at work"):
        await alongside(asyncio.Future(), asyncio.Future(), timeout=0.01)
