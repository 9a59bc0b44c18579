"""A store that tells which reads it sent to MongoDB."""

from contextlib import AsyncExitStack, asynccontextmanager
from unittest.mock import patch

from pymongo.monitoring import CommandListener

from adapters.mongo.connection import client
from adapters.mongo.store import Store

_OF_THE_CONNECTION = {"lsid", "readConcern", "$db", "$clusterTime", "$readPreference"}


class Reads(CommandListener):
    def __init__(self):
        self._sent = []

    def taken(self):
        """Those since the last call."""
        sent, self._sent = self._sent, []
        return sent

    def started(self, event):
        if event.command_name in ("find", "aggregate"):
            command = event.command
            self._sent.append({k: v for k, v in command.items() if k not in _OF_THE_CONNECTION})

    def succeeded(self, event):
        pass

    def failed(self, event):
        pass


@asynccontextmanager
async def watched_store(mongo_url, driver, database_name):
    reads = Reads()
    opening = client.open_database(mongo_url, driver, database_name)
    async with AsyncExitStack() as stack:
        with patch.dict(client._OPTIONS, event_listeners=[reads]):
            database = await stack.enter_async_context(opening)
        yield Store(database), reads
