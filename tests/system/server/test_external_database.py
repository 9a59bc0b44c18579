"""A server on a MongoDB that somebody else runs, with users and roles."""

import asyncio
import re
import secrets
import struct
from contextlib import closing, suppress
from urllib.parse import quote

import pytest

from adapters.mongo.connection.client import open_database
from entities.errors import StartupError
from tests.support.components.own_mongod import mongod_with_users
from tests.support.components.server import Server

pytestmark = pytest.mark.slow

PASSWORD = "marker@/:?#%+ marker"
ME = "{ infra_me { role } }"


@pytest.fixture(scope="module")
async def mongod(mongod_path, tmp_path_factory):
    async with mongod_with_users(mongod_path, tmp_path_factory.mktemp("users")) as running:
        yield running


@pytest.fixture
async def user(mongod):
    """Its URL, and its database as the root user sees it."""
    address, root = mongod
    database = root[f"fleet_{secrets.token_hex(4)}"]
    await database.command("createUser", "me", pwd=PASSWORD, roles=["readWrite"])
    return f"mongodb://me:{quote(PASSWORD, safe='')}@{address}/{database.name}", database


async def refusal(url):
    with pytest.raises(StartupError) as refused:
        async with open_database(url, "pymongo"):
            pass
    return str(refused.value)


async def test_a_server_is_ready_only_while_its_user_may_read_and_write(user, tmp_path):
    url, database = user
    async with Server(tmp_path, {"FLEETGRAPH_MONGO_URL": url}) as server:

        async def readiness(*roles):
            await database.command("updateUser", "me", roles=list(roles))
            answer = await server.api.http.get("/readyz")
            return answer.status_code, answer.json()["status"]

        refused = (503, "the database refuses this server's user")
        assert await readiness("readWrite") == (200, "ok")
        assert await readiness("read") == refused
        assert await readiness() == refused
        assert (await server.api.http.get("/healthz")).status_code == 200
        error = await server.api.refusal(ME)
        assert (error["code"], "readWrite role" in error["message"]) == ("UNAVAILABLE", True)

        assert await readiness("readWrite") == (200, "ok")
        assert await server.api.call(ME)
        assert "marker" not in server.output


async def test_a_user_who_may_only_read_cannot_start_a_server(user, tmp_path):
    url, database = user
    await database.command("updateUser", "me", roles=["read"])

    result = await Server(tmp_path, {"FLEETGRAPH_MONGO_URL": url}).cli("serve", "--port", 0)

    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "readWrite role" in result.stderr


@pytest.mark.parametrize("wrong", ["marker", "marker%07"])
async def test_a_wrong_password_is_not_shown(user, wrong):
    url, _ = user
    told = await refusal(url.replace("marker", wrong + "x", 1))
    assert ("Check its password" in told, "marker" in told) == (True, False)


async def test_a_database_that_lacks_a_stage_is_refused(user):
    url, database = user
    admin = database.client.admin
    # "Unrecognized pipeline stage name". DocumentDB's 303 would make mongod drop the connection.
    failure = {"failCommands": ["aggregate"], "errorCode": 40324, "appName": "fleetgraph"}
    await admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=failure)
    try:
        told = await refusal(url)
    finally:
        await admin.command("configureFailPoint", "failCommand", mode="off")
    assert "needs MongoDB 5.0 or newer. Amazon DocumentDB" in told


@pytest.mark.parametrize(("version", "wire"), [("4.2", 8), ("4.4", 9), ("5.0", 13)])
async def test_a_database_before_5_0_is_refused(mongod, user, version, wire):
    (address, _), (url, _) = mongod, user
    field = b"\x10maxWireVersion\x00"
    older = field + struct.pack("<i", wire)

    async def copy(source, target):
        with closing(target), suppress(OSError, EOFError, asyncio.CancelledError):
            while True:
                head = await source.readexactly(4)
                body = await source.readexactly(struct.unpack("<i", head)[0] - 4)
                target.write(head + re.sub(b"(?s)" + field + b"....", lambda _: older, body))

    async def report_that_version(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(*address.split(":"))
        with suppress(asyncio.CancelledError):
            await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))

    with closing(await asyncio.start_server(report_that_version, "127.0.0.1", 0)) as relay:
        port = relay.sockets[0].getsockname()[1]
        url = url.replace(address, f"127.0.0.1:{port}") + "?directConnection=true"
        if version == "5.0":
            async with open_database(url, "pymongo") as database:
                assert (await database.command("hello"))["maxWireVersion"] == wire
        else:
            assert "too old: fleetgraph needs MongoDB 5.0 or newer" in await refusal(url)
