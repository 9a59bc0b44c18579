"""Tells subscribers and waiters of changed records, from one change stream for each process."""

from adapters.mongo.store import Store


class RecordFeed:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def close(self) -> None:
        pass
