"""`fleetgraph serve --workers 2`, with the embedded database."""

import asyncio
import json
import signal
import socket
from contextlib import AsyncExitStack, suppress

import psutil
import pytest

from app.server.database import DatabaseAddress
from app.server.workers.member import Member
from app.server.workers.messages import Orders
from app.settings.settings import Settings
from tests.support.api import operations as ops
from tests.support.api.hosted_clusters import (
    CREATE,
    DELETE,
    hosted_input,
    hosted_when,
    is_ready,
    processes_in,
)
from tests.support.api.in_process import Api
from tests.support.api.releases import CLUSTER, DIFF, App
from tests.support.components.agents import AgentProcess, paste, setup_commands, state_when
from tests.support.components.server import Server, has_ended
from tests.support.pki import Authority
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

TWO = {"FLEETGRAPH_WORKERS": "2"}
ME = "{ infra_me { isOperator } }"
OPERATOR = {"isOperator": True}


@pytest.fixture(scope="module")
async def pool(tmp_path_factory):
    async with Server(tmp_path_factory.mktemp("pool"), TWO, authority=Authority()) as running:
        running.first_output = running.output
        yield running


def client_ports(pool, member):
    try:
        connections = member.net_connections("tcp")
    except psutil.Error:
        return set()
    return {each.raddr.port for each in connections if each.laddr.port == pool.port and each.raddr}


async def clients_by_member(pool, stack, count):
    """Opens connections, one after the other, and finds the member that answered on each."""
    found = {member: [] for member in pool.members}
    for _ in range(count):
        client = await stack.enter_async_context(pool.new_client())
        response = await client.get("/readyz")
        _, port = response.extensions["network_stream"].get_extra_info("client_addr")
        (member,) = (each for each in found if port in client_ports(pool, each))
        found[member].append(Api(client, pool.token))
    return found


def family_of(pool):
    return psutil.Process(pool.process.pid).children(recursive=True)


async def test_there_is_one_database_one_announcement_and_one_first_token(pool):
    assert [each.name() for each in family_of(pool)].count("mongod") == 1
    assert pool.first_output.count("is ready") == 1
    assert pool.token not in pool.first_output
    assert await pool.api.one("{ infra_listTokens { totalCount } }") == {"totalCount": 1}


async def test_connections_are_dealt_evenly_and_each_member_sees_the_others_writes(pool):
    async with AsyncExitStack() as stack:
        first, second = (await clients_by_member(pool, stack, 10)).values()
        assert len(first) == len(second) == 5
        created = await ops.create_cluster(first[0], "dealt")
        assert (await second[0].one(ops.GET_CLUSTER, name="dealt"))["id"] == created["id"]


async def test_a_member_that_dies_is_replaced_and_what_waited_for_it_is_answered(pool):
    async def ask():
        async with pool.new_client() as client:
            return await Api(client, pool.token).one(ME)

    doomed, survivor = pool.members
    doomed.suspend()
    try:
        questions = [asyncio.create_task(ask()) for _ in range(4)]
        await eventually(lambda: sum(each.done() for each in questions) == 2)
    finally:
        doomed.kill()
    assert await asyncio.gather(*questions) == [OPERATOR] * 4

    await eventually(lambda: "is replaced" in pool.output)
    async with AsyncExitStack() as stack:
        dealt = await clients_by_member(pool, stack, 4)
    assert survivor in dealt
    assert [len(each) for each in dealt.values()] == [2, 2]
    assert pool.output.count("is ready") == 1


async def test_a_signal_lets_a_request_finish_and_a_kill_leaves_nothing_running(pool):
    body = json.dumps({"query": ME}).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", pool.port, ssl=pool.tls)
    writer.write(
        f"POST /graphql HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {pool.token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        "Expect: 100-continue\r\n\r\n".encode()
    )
    assert b" 100 " in await reader.readuntil(b"\r\n\r\n")
    members = pool.members
    (mongod,) = (each for each in family_of(pool) if each.name() == "mongod")

    _, own_port = writer.get_extra_info("sockname")

    def only_the_request_is_left():
        return {port for each in members for port in client_ports(pool, each)} == {own_port}

    async with AsyncExitStack() as idle:
        await clients_by_member(pool, idle, 2)
        stopping = asyncio.create_task(pool.stop())
        await eventually(only_the_request_is_left)
    writer.write(body)
    assert b'"isOperator":true' in await reader.read()
    writer.close()

    assert await stopping == 0
    assert all(map(has_ended, [*members, mongod]))
    assert "Traceback" not in pool.output

    await pool.start()
    family = family_of(pool)
    await pool.stop(signal.SIGKILL)
    await eventually(lambda: all(map(has_ended, family)))


async def test_a_setting_that_the_members_refuse_is_named_once(tmp_path, mongo_url):
    env = {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", "/refused?"),
        "FLEETGRAPH_OIDC_ISSUERS": "missing.yaml",
    }
    result = await Server(tmp_path, env).cli("serve", "--port", 0, "--workers", 2)
    assert result.returncode == 1
    assert result.stderr.count("FLEETGRAPH_OIDC_ISSUERS") == 1
    assert "Traceback" not in result.stderr


async def test_a_frozen_member_is_skipped_and_then_killed_and_an_idle_one_is_not(
    tmp_path, mongo_url, monkeypatch, timing
):
    timing(worker_tick=0.01)
    monkeypatch.setattr("app.server.workers.member._TICKS_UNTIL_KILLED", 300)
    url, answers = mongo_url.replace("/?", "/frozen?"), []
    settings = Settings(mongo_url=url, data_dir=tmp_path, role="worker")
    member = await Member.spawn(settings.role)
    try:
        await member.start(Orders(settings, DatabaseAddress(url), 0))
        serving = asyncio.ensure_future(member.serve(lambda: answers.append(None)))
        await eventually(lambda: len(answers) > 20)
        assert not serving.done()

        member.process.send_signal(signal.SIGSTOP)
        with socket.socket() as early, socket.socket() as late:
            await eventually(lambda: member.offer(early))
            await asyncio.sleep(1)
            assert not member.offer(late)
            assert await asyncio.wait_for(serving, 120) == [early]
    finally:
        status = await member.close()
    assert status == -signal.SIGKILL


@pytest.mark.full
async def test_every_member_reaches_a_cluster_through_its_agents_one_tunnel(
    tmp_path, other_control_plane, chart_repo
):
    async with Server(tmp_path / "server", TWO, authority=Authority()) as pool:
        await ops.create_cluster(pool.api, CLUSTER)
        await paste(other_control_plane, *(await setup_commands(pool.api, CLUSTER))[:2])
        async with (
            AgentProcess(tmp_path / "agent", other_control_plane),
            AsyncExitStack() as stack,
        ):
            await state_when(pool.api, CLUSTER, ops.is_synced)
            for (api,) in (await clients_by_member(pool, stack, 2)).values():
                release = App(api, other_control_plane, chart_repo).input()
                assert (await api.one(DIFF, cluster=CLUSTER, release=release))["changes"]


@pytest.mark.full
async def test_a_control_plane_follows_its_lease_and_any_member_can_delete_it(tmp_path):
    def parents():
        with suppress(psutil.Error):
            return [each.parent() for each in processes_in(pool.data_dir / "hosted").values()]

    async with Server(tmp_path, TWO) as pool, AsyncExitStack() as stack:
        await pool.api.call(CREATE, c=hosted_input())
        await hosted_when(pool.api, "ci", is_ready)
        (former,) = set(parents())
        (heir,) = set(pool.members) - {former}

        former.suspend()
        try:
            await eventually(lambda: parents() == [heir] * 4, 120)
        finally:
            former.resume()
        await hosted_when(pool.api, "ci", is_ready)

        (owner,) = await eventually(lambda: len(found := set(parents() or ())) == 1 and found)
        apis = await clients_by_member(pool, stack, 2)
        (other,) = (api for member, (api,) in apis.items() if member != owner)
        await other.call(DELETE, name="ci", force=True)
        await eventually(lambda: parents() == [])
    assert not list((pool.data_dir / "hosted").iterdir())
