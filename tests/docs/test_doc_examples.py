"""Runs every GraphQL example of the README and the docs, each page in order in its own account.

An example that needs more than is there gets it in `tests/support/api/doc_records.py`.
"""

import re
import socket
from contextlib import AsyncExitStack, suppress
from ipaddress import ip_address
from pathlib import Path

import graphql
import httpx
import pytest

from tests.support.api.doc_records import ExampleAccount
from tests.support.api.in_process import OPERATOR_TOKEN, Api, installed_backend
from tests.support.aws.fixtures import SimulatedAws
from tests.support.components.control_plane import ControlPlane
from tests.support.components.sockets import connected, listening

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^[ >]*```graphql[^\n]*\n(.*?)^[ >]*```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
    if "```graphql" in page.read_text()
]


@pytest.fixture(scope="module")
async def stage(mongo_url, tmp_path_factory, gcp, chart_repo):
    """Yields the WebSocket's URL, and a function that makes a new `ExampleAccount`."""
    async with AsyncExitStack() as stack:
        enter, folder = stack.enter_async_context, tmp_path_factory.mktemp
        aws = await enter(SimulatedAws())
        plane = await enter(ControlPlane(folder("plane"), controllers=False))
        settings = {
            "AWS_ENDPOINT_URL": aws.url,
            "gcp_endpoint": gcp.url,
            "public_url": "https://127.0.0.1:1",
            "max_process_clusters": 50,
        }
        backend = await enter(installed_backend(mongo_url, folder("d"), OPERATOR_TOKEN, **settings))
        url = await enter(listening(backend))
        origin = url.replace("ws:", "http:").removesuffix("/graphql")
        http = await enter(httpx.AsyncClient(base_url=origin, trust_env=False, timeout=120))
        keys = await aws.create_stack_user()

        async def new_account():
            account = (await Api(http, OPERATOR_TOKEN).new_account()).account
            return ExampleAccount(
                Api(http, OPERATOR_TOKEN, account), backend, keys, gcp, plane, chart_repo
            )

        yield url, new_account


@pytest.fixture
def outside_hosts(monkeypatch):
    """Whatever this process tries to resolve or dial beyond loopback is refused, and noted."""
    attempts, resolve, connect = [], socket.getaddrinfo, socket.socket.connect

    def require_loopback(host):
        with suppress(ValueError):
            if ip_address(host.decode() if isinstance(host, bytes) else host).is_loopback:
                return
        attempts.append(host)
        raise OSError(f"{host} is not on loopback")

    def guarded_resolve(host, *arguments, **options):
        require_loopback(host)
        return resolve(host, *arguments, **options)

    def guarded_connect(self, address):
        if self.family != socket.AF_UNIX:
            require_loopback(address[0])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    return attempts


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
async def test_every_example_answers_without_errors(page, stage, outside_hosts):
    (url, new_account), text = stage, page.read_text()
    examples = EXAMPLE.findall(text)
    assert len(examples) == text.count("```graphql")
    account = await new_account()
    await account.populate(examples)

    for example in examples:
        document = graphql.parse(account.localised(example))
        for operation in graphql.separate_operations(document).values():
            await run(operation, account, url)

    assert outside_hosts == []


async def run(document, account, url):
    query, operation = graphql.print_ast(document), graphql.get_operation_ast(document)
    declared = [each.variable.name.value for each in operation.variable_definitions or ()]
    variables = {name: account.variables[name] for name in declared if name in account.variables}
    for field in operation.selection_set.selections:
        arguments = {
            each.name.value: graphql.value_from_ast_untyped(each.value, variables)
            for each in field.arguments or ()
        }
        await account.prepare_for(field.name.value, arguments)
    if operation.operation is graphql.OperationType.SUBSCRIPTION:
        await hear_a_change(query, variables, account, url)
    else:
        answer = (await account.api.post(query, **variables)).json()
        assert "errors" not in answer, f"{query}\n{answer['errors']}"


async def hear_a_change(query, variables, account, url):
    """The first message selects next to nothing, so a real one is awaited too."""
    async with connected(url, account.api) as client:
        subscription = await client.start(query, **variables)
        await client.next(subscription)
        await account.cause_changes()
        assert await client.next(subscription)
