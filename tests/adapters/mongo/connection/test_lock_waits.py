import asyncio

import pytest
from pymongo.errors import ServerSelectionTimeoutError

from adapters.mongo.connection.client import watching_client
from tests.support.waiting import free_port


async def test_calls_that_are_cancelled_again_and_again_leave_the_client_usable():
    client = watching_client(f"mongodb://127.0.0.1:{free_port()}")
    calls = [asyncio.ensure_future(client.admin.command("ping")) for _ in range(20)]
    await asyncio.sleep(0.1)
    for _ in range(5):
        for call in calls:
            call.cancel()
        await asyncio.sleep(0)

    async with asyncio.timeout(30):
        ends = await asyncio.gather(*calls, return_exceptions=True)
        assert {type(end) for end in ends} <= {asyncio.CancelledError, ServerSelectionTimeoutError}
        with pytest.raises(ServerSelectionTimeoutError):
            await client.admin.command("ping")
        await client.close()
