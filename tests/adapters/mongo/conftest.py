import secrets

import pytest

from adapters.mongo.connection.client import open_database
from adapters.mongo.indexes import ensure_indexes
from adapters.mongo.store import Store
from entities.registry import KINDS


@pytest.fixture(scope="session", params=["motor", "pymongo"])
async def store(request, mongo_url):
    async with open_database(mongo_url, request.param, f"store_{request.param}") as database:
        await ensure_indexes(database, KINDS)
        yield Store(database)


@pytest.fixture
def account():
    return f"a-{secrets.token_hex(4)}"
