"""A long poll lasts only while somebody is there to take its answer."""

import asyncio

import httpx
import pytest

from entities.access.accounts import TOKENS
from tests.support.api.in_process import Api
from tests.support.api.operations import create_cluster
from tests.support.api.waits import WAIT, begun, until_waiting, wait
from tests.support.components.server import Server


async def test_a_wait_ends_when_its_client_goes(url, api, backend):
    await create_cluster(api, "prod")
    address = url.replace("ws", "http", 1).removesuffix("/graphql")
    async with httpx.AsyncClient(base_url=address, trust_env=False, timeout=60) as http:
        waiting = await begun(backend, Api(http, api.token, api.account), "Cluster", "prod")
        waiting.cancel()
    await until_waiting(backend, api, 0)


async def test_a_wait_ends_when_its_token_is_revoked(api, backend, timing):
    timing(revocation_poll=0.02)
    await create_cluster(api, "prod")
    refusal = asyncio.ensure_future(api.refusal(WAIT, kind="Cluster", name="prod"))
    await until_waiting(backend, api)
    await backend.store.records(TOKENS, api.account).delete({})
    assert (await refusal)["code"] == "UNAUTHENTICATED"


@pytest.mark.slow
async def test_a_server_that_is_told_to_stop_answers_its_waiters(mongo_url, tmp_path):
    database = {"FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", "/stopping?")}
    async with Server(tmp_path, database) as server:
        await create_cluster(server.api, "prod")
        refusal = asyncio.ensure_future(server.api.refusal(WAIT, kind="Cluster", name="prod"))
        await wait(server.api, "Cluster", "prod", seconds=1)
        assert await server.stop() == 0
        assert (await refusal)["message"] == "The server is stopping. Send the wait again."
