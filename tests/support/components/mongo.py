"""One real replica set for each test process. Each test picks a database name of its own."""

import shutil

import pytest
from pymongo import AsyncMongoClient

from adapters.mongo.embedded import embedded_mongo
from adapters.toolchain import MONGOD, locate

# By default changed pages are written out from 25 MB on, by a thread that searches every index.
_RARE_EVICTION = (
    "cache_size=2G,eviction_dirty_target=40,eviction_dirty_trigger=70,"
    "eviction_updates_target=30,eviction_updates_trigger=60"
)


@pytest.fixture(scope="session")
async def mongod_path():
    return await locate(MONGOD)


@pytest.fixture(scope="session")
async def mongo_url(mongod_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("mongo")
    async with embedded_mongo(directory, mongod_path) as url:
        await _never_wait_for_the_disk(url)
        yield url
    shutil.rmtree(directory)


async def _never_wait_for_the_disk(url):
    """It halves the cost of a write. Tests that kill a database start one of their own."""
    async with AsyncMongoClient(url) as client:
        config = (await client.admin.command("replSetGetConfig"))["config"]
        config |= {"version": config["version"] + 1, "writeConcernMajorityJournalDefault": False}
        await client.admin.command("replSetReconfig", config)
        # The change blocks majority reads until the next write, which mongod makes after 20 s.
        await client.admin.command("appendOplogNote", data={}, writeConcern={"w": "majority"})
        await client.admin.command("setParameter", syncdelay=3600)
        await client.admin.command("setParameter", wiredTigerEngineRuntimeConfig=_RARE_EVICTION)
