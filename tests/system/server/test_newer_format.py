import asyncio
import secrets

import pytest

from adapters.mongo.connection.client import open_database
from adapters.mongo.installation.identity import INSTALLATION
from adapters.mongo.installation.key_holders import KEY_HOLDERS
from services.installation.formats import FORMAT
from tests.support.components.server import Server


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["1", pytest.param("2", marks=pytest.mark.full)])
async def test_a_server_stops_and_says_why_when_a_newer_one_migrates(mongo_url, tmp_path, workers):
    url = mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?")
    async with (
        Server(tmp_path, {"FLEETGRAPH_MONGO_URL": url, "FLEETGRAPH_WORKERS": workers}) as server,
        open_database(url, "pymongo") as database,
    ):
        await database[INSTALLATION].update_one({}, {"$set": {"migratingTo": FORMAT + 1}})

        assert await asyncio.to_thread(server.process.wait, 120) == 1
        last_line = server.output.splitlines()[-1]
        assert last_line.startswith("Error: ")
        assert f"format {FORMAT + 1}" in last_line
        assert "Traceback" not in server.output
        # By this, the newer server can tell that the older ones write no more.
        assert await database[KEY_HOLDERS].count_documents({}) == 0
