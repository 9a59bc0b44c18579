"""On Python 3.11, PyMongo's own waits drop a cancellation that coincides with a reply."""

import asyncio
import secrets

from adapters.mongo.client import open_database
from adapters.mongo.store import Store
from services.reconcilers.tasks import stop


async def test_work_ends_whenever_it_is_stopped_and_its_clean_up_runs_whole(mongo_url):
    async def work(store, began, steps):
        try:
            began.set()
            for _ in range(200):
                await store.ping()
            steps.append("never stopped")
        finally:
            await store.ping()
            await store.ping()
            steps.append("cleaned up")

    async with open_database(mongo_url, "pymongo", f"stop_{secrets.token_hex(4)}") as database:
        for turns in range(30):
            began, steps = asyncio.Event(), []
            task = asyncio.ensure_future(work(Store(database), began, steps))
            await began.wait()
            for _ in range(turns):
                await asyncio.sleep(0)
            await stop(task)
            assert (task.cancelled(), steps) == (True, ["cleaned up"]), turns
