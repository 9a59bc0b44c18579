"""Idempotency keys across two server processes, one of which is killed mid-request."""

import asyncio
import secrets
import signal
from contextlib import AsyncExitStack

import httpx
import pytest
from pymongo.read_concern import ReadConcern

from adapters.keys.ring import KeyRing
from adapters.mongo.connection.client import open_database
from entities.clusters.cluster import CLUSTERS
from entities.domains.domain import DOMAINS
from entities.events.event import AUDIT
from tests.support.api import manifests as m
from tests.support.components.server import Server
from tests.support.timing import timing_env
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

TOKEN = 'mutation { infra_createToken(token: {name: "ci", role: viewer}) { id secret } }'
DOMAIN_COUNT = 40


@pytest.fixture(scope="module")
async def url(mongo_url):
    return mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?")


@pytest.fixture(scope="module")
async def database(url):
    async with open_database(url, "pymongo") as it:
        yield it


@pytest.fixture(scope="module")
async def replicas(url, tmp_path_factory):
    directory = tmp_path_factory.mktemp("killed")
    KeyRing.create(directory / "ring")
    env = {
        "FLEETGRAPH_MONGO_URL": url,
        "FLEETGRAPH_KEY_RING": str(directory / "ring"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": secrets.token_hex(24),
    } | timing_env(directory, abandoned_transaction=4)
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(Server(directory / name, env)) for name in "ab"]


async def send(server, key, query, **variables):
    api, body = server.api, {"query": query, "variables": variables}
    return await api.http.post(
        "/graphql", json=body, headers=api.headers | {"Idempotency-Key": key}
    )


async def retried(server, key, query, **variables):
    """As a client should: again while the answer says that it is worth it."""

    async def attempt():
        response = await send(server, key, query, **variables)
        errors = response.json().get("errors", ())
        assert not (errors and all(each["extensions"].get("retryable") for each in errors))
        return response

    return await eventually(attempt, timeout=240)


def replays(responses):
    return sorted(each.headers.get("Idempotency-Replayed") == "true" for each in responses)


async def test_a_result_outlives_the_process_that_made_it(replicas):
    first, second = replicas
    responses = await asyncio.gather(*(send(each, "k", TOKEN) for each in replicas * 6))
    assert replays(responses) == [False] + [True] * 11
    await first.stop(signal.SIGKILL)
    responses.append(await send(second, "k", TOKEN))
    await first.start()
    responses.append(await send(first, "k", TOKEN))

    assert "errors" not in responses[0].json()
    assert len({each.text for each in responses}) == 1


async def test_an_apply_whose_process_is_killed_is_done_once_by_its_retries(replicas, database):
    doomed, survivor = replicas
    names = (f"site-{number}.example.com" for number in range(DOMAIN_COUNT))
    records = [m.attached(), *(m.manifest("DomainEntry", n, clusterName="prod") for n in names)]
    domains = database[DOMAINS.collection]
    admin = database.client.get_database("admin", read_concern=ReadConcern("local"))

    async def has_reached_the_domains():
        running = {"transaction": {"$exists": True}, "ns": domains.full_name}
        stages = [{"$currentOp": {}}, {"$match": running}]
        return await (await admin.aggregate(stages)).to_list()

    lost = asyncio.ensure_future(send(doomed, "apply", m.APPLY, records=records))
    while not await has_reached_the_domains():
        assert not lost.done(), "the transaction ended unseen"
    await doomed.stop(signal.SIGKILL)
    with pytest.raises(httpx.TransportError):
        await lost
    for kind in (CLUSTERS, DOMAINS):
        assert await database[kind.collection].count_documents({}) == 0

    await doomed.start()
    responses = await asyncio.gather(
        *(retried(each, "apply", m.APPLY, records=records) for each in (doomed, survivor))
    )

    assert [each.json().get("errors") for each in responses] == [None, None]
    assert replays(responses) == [False, True]
    assert responses[0].text == responses[1].text
    assert set(m.outcomes(responses[0].json()["data"]["infra_apply"]).values()) == {"created"}
    assert await domains.count_documents({}) == DOMAIN_COUNT
    creations = {"subjectKind": DOMAINS.name, "action": "create"}
    assert await database[AUDIT.collection].count_documents(creations) == DOMAIN_COUNT
