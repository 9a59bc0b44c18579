"""Many calls hang on one cloud, plugin, chart repository or cluster, and other work goes on."""

import asyncio
import json
import secrets
import socket
import ssl
import time
from base64 import b64encode
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from adapters.system.tasks import stop
from tests.support.api import managed_clusters, releases
from tests.support.api import operations as ops
from tests.support.api.in_process import OPERATOR_TOKEN, Api
from tests.support.components import admission
from tests.support.components.server import COMMAND, Server
from tests.support.pki import Authority
from tests.support.requirements import require
from tests.support.waiting import eventually
from tests.system.chaos.hanging_peer import MARK, hanging_peer
from tests.system.chaos.private_mounts import private_mounts

pytestmark = pytest.mark.slow

CHECKS = {
    "aws": "query ($n: String!) { infra_checkAwsAccess(cloudproviderName: $n) { result reason } }",
    "gcp": "query ($n: String!) { infra_checkGcpAccess(cloudproviderName: $n) { result reason } }",
}
_AT_ONCE = 4
_RELEASES = 12
"""More than may start Helm at once."""


@pytest.fixture
def many(at_full_size):
    """More than one peer may have threads; at full size, more than a pool has connections."""
    return 104 if at_full_size else 20


@pytest.fixture(scope="module")
async def environment(tmp_path_factory, mongo_url, aws, gcp, control_plane):
    """A server with two accounts. Only the first has anything that hangs."""
    async with AsyncExitStack() as stack:
        plugin = admission.Scripted(
            stack.enter_context(admission.socket_folder()) / MARK, MutateCluster=admission.hang
        )
        await plugin.start()
        stack.push_async_callback(plugin.stop)
        clouds = {
            name: await stack.enter_async_context(hanging_peer(in_front_of=cloud.url))
            for name, cloud in (("aws", aws), ("gcp", gcp))
        }
        registered = [{"name": MARK, "socket": str(plugin.socket), "timeoutSeconds": 30}]
        env = own_database(mongo_url) | {
            "AWS_ENDPOINT_URL": clouds["aws"].url,
            "FLEETGRAPH_GCP_ENDPOINT": clouds["gcp"].url,
            "FLEETGRAPH_ADMISSION_PLUGINS": json.dumps(registered),
        }
        server = await stack.enter_async_context(Server(tmp_path_factory.mktemp("server"), env))
        accounts = [await server.api.new_account() for _ in range(2)]
        for api in accounts:
            keys = await aws.create_user()
            await add_aws_secret(api, "aws", keys.access_key, keys.secret_key)
            await managed_clusters.add_gcp_secret(api, gcp)
            await ops.attach(api, releases.CLUSTER, control_plane.kubeconfig)
        yield SimpleNamespace(server=server, accounts=accounts, clouds=clouds, plugin=plugin)


@pytest.fixture
def others_go_on(figure):
    async def check(accounts, work, hung):
        """`hung()` gives the calls that wait now. None may have to end for the work to end."""
        before, began = set(hung()), time.monotonic()
        await asyncio.gather(*map(work, accounts))
        seconds = time.monotonic() - began
        assert before
        ended = len(before - set(hung()))
        assert not ended, f"the work took {seconds:.0f} s"
        figure("calls that hung", len(before))
        figure("healthy work of two accounts took", f"{seconds:.2f} s")

    return check


def own_database(mongo_url):
    return {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/hanging_{secrets.token_hex(4)}?"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": OPERATOR_TOKEN,
    }


async def add_aws_secret(api, name, access_key, secret_key):
    keys = {"accessKey": access_key, "secretKey": secret_key}
    block = {"authMechanism": "secret_keys", "authSecretKeys": keys}
    await api.call(ops.CREATE_SECRET, secret=ops.secret_input(name, aws=block))


@asynccontextmanager
async def hung_requests(environment, query, variables, calls, at_once=_AT_ONCE):
    """Sends a request of the first account for each of `variables`, and waits for each to add to
    the peer's `calls`. Yields a function that tells which requests still wait."""
    limits = httpx.Limits(max_connections=None)
    options = {
        "base_url": environment.server.url,
        "limits": limits,
        "timeout": None,
        "trust_env": False,
    }
    async with httpx.AsyncClient(**options) as http:
        api, requests, earlier = Api(http, environment.accounts[0].token), [], len(calls)
        try:
            for each in variables:
                requests.append(asyncio.ensure_future(api.post(query, **each)))
                await at_least(earlier + len(requests) - at_once + 1, calls)
            await at_least(earlier + len(requests), calls)
            yield lambda: [each for each in requests if not each.done()]
        finally:
            await stop(*requests)


def at_least(count, calls):
    return eventually(lambda: len(calls) >= count, interval=0.01)


@pytest.mark.parametrize("cloud", ["aws", "gcp"])
async def test_a_cloud_that_hangs_for_some_secrets(cloud, environment, gcp, others_go_on, many):
    async def check_access(api):
        assert await api.one(CHECKS[cloud], n=cloud) == {"result": True, "reason": None}

    api, peer = environment.accounts[0], environment.clouds[cloud]
    names = [f"{MARK}-{cloud}-{number}" for number in range(many // 2)]
    for name in names:
        if cloud == "aws":
            await add_aws_secret(api, name, name, "unused")
        else:
            block = {"serviceAccountJSON": gcp.create_key(name)}
            await api.call(ops.CREATE_SECRET, secret=ops.secret_input(name, "gcp", gcp=block))
    # The first call loads the SDK.
    await check_access(api)
    async with hung_requests(
        environment, CHECKS[cloud], [{"n": name} for name in names] * 2, peer.held
    ):
        # These calls keep their threads even after their requests have timed out.
        await others_go_on(environment.accounts, check_access, lambda: peer.held)
    await stop(*peer.tasks)


async def test_a_plugin_that_hangs(environment, others_go_on, many):
    def cluster(name, spec=None):
        return managed_clusters.managed_input(name, spec=spec, paused=True)

    async def create_without_plugins(api):
        await api.call(admission.CREATE, c=cluster(f"plain-{secrets.token_hex(4)}"))

    await asyncio.gather(*map(create_without_plugins, environment.accounts))
    requests = [{"c": cluster(f"c-{n}", admission.using(MARK))} for n in range(many)]
    async with hung_requests(
        environment, admission.CREATE, requests, environment.plugin.calls, many
    ) as hung:
        await others_go_on(environment.accounts, create_without_plugins, hung)


@pytest.fixture
def install(control_plane, chart_repo):
    def new_release(api):
        name = f"web-{secrets.token_hex(4)}"
        return releases.App(api, control_plane, chart_repo, name).install()

    return new_release


async def test_a_chart_repository_that_hangs(environment, install, others_go_on, many):
    def release(number):
        # Those who want one index would share a request.
        source = {"chartRepoURL": f"{peer.url}/{number}", "chartName": "any"}
        wanted = releases.release_input(f"r-{number}", "default", **source)
        return {"cluster": releases.CLUSTER, "release": wanted}

    async with hanging_peer() as peer:
        for number in range(_RELEASES):
            await environment.accounts[0].call(releases.CREATE, **release(number))
        await at_least(_RELEASES, peer.held)
        diffs = map(release, range(many, 2 * many))
        async with hung_requests(environment, releases.DIFF, diffs, peer.held, many) as hung:
            await others_go_on(environment.accounts, install, lambda: [*hung(), *peer.held])


@pytest.mark.full
async def test_clusters_that_hang(
    environment, control_plane, chart_repo, install, others_go_on, many, tmp_path
):
    async def attach_and_install(api):
        await asyncio.gather(ops.attach(api, "new", control_plane.kubeconfig), install(api))

    def release(number):
        source = {"chartRepoURL": chart_repo.url, "chartName": "any"}
        wanted = releases.release_input(f"r-{number}", "default", **source)
        return {"cluster": f"{MARK}-0", "release": wanted}

    authority, tls = Authority("hanging"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.server("127.0.0.1").write(tmp_path, "serving"))
    trust = {"certificate-authority-data": b64encode(authority.pem.encode()).decode()}
    api = environment.accounts[0]
    async with hanging_peer(tls=tls) as peer:
        fields = {"kubeconfig": ops.kubeconfig_for(peer.url, **trust)}
        await asyncio.gather(
            *(ops.create_cluster(api, f"{MARK}-{n}", **fields) for n in range(many))
        )
        for number in range(_RELEASES):
            await api.call(releases.CREATE, **release(many + number))
        # A cluster's reconciler gives up after ten seconds and calls again, so all calls count.
        await at_least(many, peer.tasks)
        diffs = map(release, range(many))
        async with hung_requests(environment, releases.DIFF, diffs, peer.tasks, many) as hung:
            await others_go_on(environment.accounts, attach_and_install, hung)


@pytest.mark.full
async def test_clusters_whose_name_server_hangs(
    tmp_path, mongo_url, control_plane, others_go_on, many
):
    """The server knows no name server but the test's, and finds `localhost` in a hosts file."""
    asked, address = set(), f"127.53.{secrets.randbelow(256)}.53"

    def names_asked():
        while True:
            try:
                asked.add(name_server.recv(512)[12:].partition(b"\0")[0])
            except BlockingIOError:
                return asked

    async def attach(api):
        by_name = control_plane.kubeconfig.replace("//127.0.0.1", "//localhost")
        await ops.attach(api, "named", by_name)

    def create(api, name):
        return ops.create_cluster(api, name, kubeconfig=ops.kubeconfig_for(f"https://{name}.test"))

    files = {
        "resolv.conf": f"nameserver {address}\noptions timeout:30 attempts:2\n",
        "nsswitch.conf": "hosts: files dns\n",
        "hosts": "127.0.0.1 localhost\n",
    }
    require(not Path("/var/run/nscd/socket").exists(), "nscd would ask the machine's name servers")
    async with private_mounts(tmp_path) as mounts, AsyncExitStack() as stack:
        name_server = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        name_server.bind((address, 53))
        name_server.setblocking(False)
        for name, text in files.items():
            (tmp_path / name).write_text(text)
            await mounts.mount("--bind", tmp_path / name, Path("/etc", name))
        server = Server(tmp_path / "server", own_database(mongo_url), mounts.program(COMMAND))
        await stack.enter_async_context(server)
        stack.callback(server.process.kill)
        accounts = [await server.api.new_account() for _ in range(2)]
        await asyncio.gather(*(create(accounts[0], f"{MARK}-{number}") for number in range(many)))
        await eventually(lambda: len(names_asked()) >= many)
        await others_go_on(accounts, attach, names_asked)
