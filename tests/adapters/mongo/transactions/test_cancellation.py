"""On Python 3.11, PyMongo's own waits drop a cancellation that coincides with a reply, and Motor's
threads carry on after one."""

import asyncio
import secrets
import threading
from collections import UserDict

from pymongo.client_session import ClientSession

from adapters.mongo.connection.client import open_database
from adapters.mongo.installation.health import require_usable
from adapters.mongo.store import Store
from adapters.system.tasks import stop


async def test_work_ends_whenever_it_is_stopped_and_its_clean_up_runs_whole(mongo_url):
    async def work(store, began, steps):
        try:
            began.set()
            for _ in range(200):
                await require_usable(store)
            steps.append("never stopped")
        finally:
            await require_usable(store)
            await require_usable(store)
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


class _SlowToSend(UserDict):
    """Holds up the thread that encodes it, which is after the statement joined its transaction."""

    def __init__(self, content):
        super().__init__(content)
        self.reached, self.let_go = threading.Event(), threading.Event()

    def __getitem__(self, key):
        self.reached.set()
        self.let_go.wait(60)
        return super().__getitem__(key)


async def test_an_abort_waits_for_a_statement_that_motor_still_sends(mongo_url):
    async with open_database(mongo_url, "motor", f"stop_{secrets.token_hex(4)}") as database:
        await database["it"].insert_one({"_id": 1})
        slow = _SlowToSend({"late": True})

        async def change(tx):
            await database["it"].update_one({"_id": 1}, {"$set": slow}, session=tx.session)

        task = asyncio.ensure_future(Store(database).transaction(change))
        await asyncio.to_thread(slow.reached.wait, 60)
        task.cancel()
        overtook, _ = await asyncio.wait([task], timeout=0.3)
        slow.let_go.set()
        await asyncio.wait([task])

        assert not overtook
        assert await database["it"].find_one_and_delete({"_id": 1}) == {"_id": 1}


async def test_motor_aborts_off_the_event_loop(mongo_url, monkeypatch):
    abort, threads = ClientSession.abort_transaction, []

    def noted(session):
        threads.append(threading.current_thread())
        abort(session)

    async def discarded(tx):
        await tx.database["it"].find_one({}, session=tx.session)
        tx.discard()

    monkeypatch.setattr(ClientSession, "abort_transaction", noted)
    async with open_database(mongo_url, "motor", f"stop_{secrets.token_hex(4)}") as database:
        await Store(database).transaction(discarded)

    assert threads
    assert threading.current_thread() not in threads
