"""One real replica set for the whole test run. Each test picks a database name of its own."""

import shutil

import pytest

from adapters.mongo.embedded import embedded_mongo
from adapters.toolchain import MONGOD, locate


@pytest.fixture(scope="session")
async def mongod_path():
    return await locate(MONGOD)


@pytest.fixture(scope="session")
async def mongo_url(mongod_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("mongo")
    async with embedded_mongo(directory, mongod_path) as url:
        yield url
    shutil.rmtree(directory)
