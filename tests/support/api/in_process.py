"""The API in the test's own process, on a real MongoDB, with an account for each test."""

import asyncio
import secrets
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx
import pytest

from tests.support.reconciler_runs import observed


class Api:
    """A GraphQL client with one token."""

    def __init__(self, http, token, account=None):
        self.http, self.token, self.account = http, token, account

    @property
    def headers(self):
        named = {"Authorization": self.token and f"Bearer {self.token}", "X-Account": self.account}
        return {name: value for name, value in named.items() if value}

    async def post(self, query, /, **variables):
        body = {"query": query, "variables": variables}
        return await self.http.post("/graphql", json=body, headers=self.headers)

    async def call(self, query, /, **variables):
        body = (await self.post(query, **variables)).json()
        assert "errors" not in body, body["errors"]
        return body["data"]

    async def one(self, query, /, **variables):
        """The value of the query's only root field."""
        (value,) = (await self.call(query, **variables)).values()
        return value

    async def nodes(self, query, /, **variables):
        return [edge["node"] for edge in (await self.one(query, **variables))["edges"]]

    async def refusal(self, query, /, **variables):
        """The only error's extensions, with its `message` and the `paths` of its violations."""
        body = (await self.post(query, **variables)).json()
        assert len(body.get("errors", ())) == 1, body
        error = body["errors"][0]
        paths = [each["path"] for each in error["extensions"].get("violations", ())]
        return error["extensions"] | {"message": error["message"], "paths": paths}

    async def with_role(self, role, name=None):
        token = await self.one(
            "mutation ($t: TokenIn!) { infra_createToken(token: $t) { secret } }",
            t={"name": name or f"a-{role}", "role": role},
        )
        return Api(self.http, token["secret"], self.account)

    async def new_account(self):
        """An admin of a new, empty account. Call it as an operator."""
        name = f"team-{secrets.token_hex(4)}"
        await self.call("mutation ($n: String!) { infra_createAccount(name: $n) { id } }", n=name)
        return await Api(self.http, self.token, name).with_role("admin")


@asynccontextmanager
async def installed_backend(mongo_url, directory, token, *, database=None, **settings):
    from app.server.runtime import open_store, prepare_backend
    from app.settings.settings import Settings

    url = mongo_url.replace("/?", f"/{database or _new_database()}?")
    chosen = Settings(mongo_url=url, data_dir=directory, **settings)
    async with open_store(chosen) as store:
        backend = await prepare_backend(chosen, store, lambda: token)
        try:
            yield backend
        finally:
            await backend.close()


_spare_databases = []


def _new_database():
    return f"test_{secrets.token_hex(4)}"


@asynccontextmanager
async def recycled_backend(mongo_url, directory, token, **settings):
    """A new installation in an emptied database, whose indexes would take a second to create."""
    from adapters.mongo.connection.client import open_database

    name = _spare_databases.pop() if _spare_databases else _new_database()
    async with open_database(mongo_url, "pymongo", name) as database:
        for collection in await database.list_collection_names():
            await database[collection].delete_many({})
    async with installed_backend(mongo_url, directory, token, database=name, **settings) as backend:
        yield backend
    _spare_databases.append(name)


@asynccontextmanager
async def client_of(backend, **settings):
    from app.http.application import create_application
    from app.settings.settings import Settings

    transport = httpx.ASGITransport(create_application(backend, Settings(**settings)))
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        yield http


@asynccontextmanager
async def reconciling(backend, lease_seconds=15, only=None):
    """With `only`, just the reconcilers of those kinds run."""
    from adapters.mongo.reconciling.leases import Leases
    from adapters.system.tasks import stop
    from services.reconcilers.supervisor import reconcilers, supervise

    leases = Leases(backend.store, lease_seconds)
    wanted = [observed(each) for each in reconcilers(backend) if not only or each.kind in only]
    task = asyncio.ensure_future(supervise(backend.store, backend.feed, leases, wanted))
    try:
        yield
    finally:
        await stop(task)


OPERATOR_TOKEN = "the-operator-token-of-the-tests"


@pytest.fixture(scope="session")
async def backend(mongo_url, tmp_path_factory, aws, gcp):
    """No reconciler runs on it, so its records stay as a test leaves them."""
    async with recycled_backend(
        mongo_url,
        tmp_path_factory.mktemp("data"),
        OPERATOR_TOKEN,
        AWS_ENDPOINT_URL=aws.url,
        aws_broker_access_key=aws.broker.keys.access_key,
        aws_broker_secret_key=aws.broker.keys.secret_key,
        aws_broker_arn=aws.broker.arn,
        gcp_endpoint=gcp.url,
    ) as it:
        yield it


@pytest.fixture(scope="session")
async def operator(backend):
    async with client_of(backend) as http:
        yield Api(http, OPERATOR_TOKEN)


@pytest.fixture
async def api(operator):
    return await operator.new_account()


@pytest.fixture(scope="session")
async def live_backend(mongo_url, tmp_path_factory):
    """A second installation, whose reconcilers run."""
    directory = tmp_path_factory.mktemp("live")
    async with recycled_backend(mongo_url, directory, OPERATOR_TOKEN) as it, reconciling(it):
        yield it


@pytest.fixture
async def live_api(live_backend):
    """An admin of a new account there. Its clusters are detached after the test."""
    from tests.support.api.operations import detach_all

    async with client_of(live_backend) as http:
        api = await Api(http, OPERATOR_TOKEN).new_account()
        yield api
        await detach_all(api)


def with_issuers(backend, issuers):
    return replace(backend, authenticator=replace(backend.authenticator, issuers=issuers))
