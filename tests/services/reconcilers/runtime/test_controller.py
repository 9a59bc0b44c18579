"""What a worker keeps between runs, and what wakes it."""

import asyncio
import secrets
from contextlib import asynccontextmanager

import pytest

from adapters.mongo.connection.client import open_database
from adapters.mongo.reconciling.leases import Leases
from adapters.mongo.store import Store
from entities.records.kind import Kind
from entities.records.record import SYSTEM, Metadata, NamedRecord
from services.reconcilers.runtime.controller import Controller, Reconciler
from services.reconcilers.runtime.job import Superseded


class Book(NamedRecord):
    shelf_name: str | None = None


BOOKS, SHELVES = Kind(Book, "book", "books"), Kind(NamedRecord, "shelf", "shelves")


@pytest.fixture
async def store(mongo_url):
    async with open_database(mongo_url, "motor", f"workers_{secrets.token_hex(4)}") as database:
        yield Store(database)


async def add_book(store, name, account="team", shelf=None):
    book = Book(
        account_name=account,
        display_name=name,
        created_by=SYSTEM,
        metadata=Metadata(name=name),
        shelf_name=shelf,
    )
    await store.records(BOOKS, account).insert(book)
    return book


@asynccontextmanager
async def controlling(store, reconcile, **options):
    reconciler = Reconciler(BOOKS, reconcile, interruptible=False, **options)
    controller = Controller(store, Leases(store, seconds=600), reconciler)
    try:
        await controller.resync()
        yield controller
    finally:
        await controller.stop()


async def test_memory_lasts_until_a_run_raises_or_the_record_changes(store):
    book, seen, ends = await add_book(store, "b"), asyncio.Queue(), [0, Superseded(), 0, None, None]

    async def reconcile(job):
        job.memory.counts["runs"] += 1
        seen.put_nowait(job.memory.counts["runs"])
        if isinstance(end := ends.pop(0), Exception):
            raise end
        return end

    async with controlling(store, reconcile) as controller:
        assert [await seen.get() for _ in range(4)] == [1, 2, 1, 2]
        await store.records(BOOKS, "team").save(book, book.revised(SYSTEM))
        await controller.resync()
        assert await seen.get() == 1


async def test_a_followed_record_wakes_those_of_its_account_that_name_it_or_none(store):
    await add_book(store, "on-top", shelf="top")
    await add_book(store, "below", shelf="low")
    await add_book(store, "loose")
    await add_book(store, "foreign", account="others", shelf="top")
    runs = asyncio.Queue()

    async def reconcile(job):
        runs.put_nowait(job.record.metadata.name)

    async def next_runs(count):
        return sorted([await runs.get() for _ in range(count)])

    async with controlling(store, reconcile, follows={SHELVES: "shelfName"}) as controller:
        await next_runs(4)
        controller.wake_followers(SHELVES, {"accountName": "team", "metadata": {"name": "top"}})
        assert await next_runs(2) == ["loose", "on-top"]
        controller.wake_followers(SHELVES, None)
        assert await next_runs(1) == ["loose"]
        controller.wake_followers(SHELVES, {"accountName": "others", "metadata": {"name": "top"}})
        assert await next_runs(1) == ["foreign"]
        assert runs.empty()
