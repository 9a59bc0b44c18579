"""The example admission plugin, as a process of its own."""

import asyncio
import base64
import json
import subprocess

import pytest

from adapters.toolchain import locate
from tests.support.api.in_process import reconciling
from tests.support.api.managed_clusters import DELETE, change, managed_input, until_gone
from tests.support.components.admission import (
    CREATE,
    EXAMPLE,
    GRPCURL,
    UPDATE,
    example_plugin,
    own_installation,
    socket_folder,
    status_when,
    using,
)
from tests.support.components.server import Server
from tests.support.pki import Authority
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow

RULES = {"allowedRegions": "europe-west1", "requiredLabels": "team", "defaultTtlSeconds": "3600"}
SERVICE = "cnpgi.operator.v1.Operator"


def labelled(name="shop", **labels):
    return {"metadata": {"name": name, "labels": labels}}


@pytest.fixture(scope="module")
async def on_socket():
    with socket_folder() as folder:
        socket, inventory = folder / "a plugin.sock", folder / "inventory"
        async with example_plugin(folder, "--socket", socket, "--inventory", inventory):
            yield {"socket": str(socket)}, inventory


@pytest.fixture(scope="module")
async def on_tls(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("plugin"), Authority()
    ca, _ = authority.identity.write(folder, "ca")
    cert, key = authority.server("127.0.0.1", "policy.test").write(folder, "server")
    client = map(str, authority.client("fleetgraph").write(folder, "client"))
    address, inventory = f"127.0.0.1:{free_port()}", folder / "inventory"
    flags = ("--address", address, "--cert", cert, "--key", key, "--client-ca", ca)
    async with example_plugin(folder, *flags, "--inventory", inventory):
        identity = dict(zip(("certFile", "keyFile"), client, strict=True))
        yield {"address": address, "caFile": str(ca)} | identity, inventory


@pytest.fixture
async def bench(mongo_url, tmp_path, gcp, timing):
    timing(admission_registration_poll=0.5)
    async with own_installation(mongo_url, tmp_path, gcp) as bench:
        yield bench


@pytest.mark.parametrize("transport", ["socket", "tls"])
async def test_it_defaults_vetoes_reports_and_cleans_up(bench, on_socket, on_tls, transport):
    endpoint, inventory = {"socket": on_socket, "tls": on_tls}[transport]
    bench.register("rules", mandatory=True, parameters=RULES, **endpoint)
    api = await bench.serve()

    refusal = await api.refusal(CREATE, c=managed_input(block={"region": "us-central1"}))
    assert refusal["paths"] == ["cluster.spec.gcp.region", "cluster.metadata.labels.team"]

    cluster = await api.one(CREATE, c=managed_input(paused=True, **labelled(team="web")))
    assert cluster["expiresAt"]
    refusal = await api.refusal(UPDATE, c=change(**labelled()))
    assert refusal["paths"] == ["cluster.metadata.labels.team"]

    async with reconciling(bench.backend):
        status = await status_when(api, lambda it: it["plugins"])
        assert status["plugins"] == {"rules": {"compliant": True, "breaches": []}}
        entry = inventory / f"{cluster['id']}.json"
        assert entry.exists()
        await api.call(DELETE, name="shop")
        await eventually(lambda: not entry.exists())


async def test_it_reports_a_cluster_that_is_older_than_its_rules(bench, on_socket):
    await (await bench.serve()).call(CREATE, c=managed_input(paused=True))
    bench.register("rules", mandatory=True, parameters=RULES, **on_socket[0])
    api = await bench.serve()

    assert (await api.one(UPDATE, c=change()))["expiresAt"] is None
    async with reconciling(bench.backend):
        status = await status_when(api, lambda it: it["plugins"])
    assert status["plugins"]["rules"]["breaches"] == ["metadata.labels.team is a required label"]

    typo = await api.refusal(UPDATE, c=change(spec=using(("rules", {"alowedRegions": "x"}))))
    assert typo["paths"] == ["cluster.spec.plugins.0.parameters.alowedRegions"]
    forever = managed_input("kept", ttlSeconds=0, **labelled("kept", team="web"))
    assert (await api.one(CREATE, c=forever))["expiresAt"] is None


async def test_both_ends_of_tls_are_checked(bench, on_tls, tmp_path):
    endpoint, _ = on_tls
    stranger, _ = Authority().identity.write(tmp_path, "stranger")
    faults = {
        "untrusted": {"caFile": str(stranger)},
        "misnamed": {"serverName": "other.test"},
        "anonymous": {"certFile": None, "keyFile": None},
    }
    for name, fault in faults.items():
        bench.register(name, **endpoint | fault)
    bench.register("named", serverName="policy.test", **endpoint)
    api = await bench.serve()

    for name in faults:
        refusal = await api.refusal(CREATE, c=managed_input(spec=using(name)))
        assert f"{name!r} cannot be reached" in refusal["message"]
    await api.call(CREATE, c=managed_input(spec=using("named")))


async def grpcurl(*arguments):
    command = [await locate(GRPCURL), *arguments]
    done = await asyncio.to_thread(
        subprocess.run, command, env={}, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


async def test_it_answers_grpcurl_by_reflection_and_by_its_proto(on_socket, on_tls):
    local = ("-plaintext", f"unix://{on_socket[0]['socket']}")
    assert SERVICE in (await grpcurl(*local, "list")).split()
    found = json.loads(await grpcurl(*local, f"{SERVICE}/GetCapabilities"))
    assert {"rpc": {"type": "TYPE_DEREGISTER"}} in found["capabilities"]

    tls = on_tls[0]
    cluster = json.dumps(managed_input(spec=using(("policy", RULES))))
    answer = await grpcurl(
        *("-cacert", tls["caFile"], "-cert", tls["certFile"], "-key", tls["keyFile"]),
        *("-import-path", EXAMPLE, "-proto", "operator.proto"),
        *("-d", json.dumps({"definition": base64.b64encode(cluster.encode()).decode()})),
        *(tls["address"], f"{SERVICE}/ValidateClusterCreate"),
    )
    assert json.loads(answer)["errors"] == [
        {"pathComponents": ["metadata", "labels", "team"], "message": "is a required label"}
    ]


@pytest.mark.full
async def test_a_running_server_puts_a_hosted_cluster_before_it(on_socket, tmp_path):
    endpoint, inventory = on_socket
    plugins = [{"name": "policy", "mandatory": True, "parameters": RULES} | endpoint]
    async with Server(tmp_path, {"FLEETGRAPH_ADMISSION_PLUGINS": json.dumps(plugins)}) as server:
        api = server.api
        refusal = await api.refusal(CREATE, c=change(provider="hosted"))
        assert refusal["paths"] == ["cluster.metadata.labels.team"]

        cluster = await api.one(CREATE, c=change(provider="hosted", **labelled(team="web")))
        entry = inventory / f"{cluster['id']}.json"
        try:
            assert cluster["expiresAt"]
            status = await status_when(api, lambda it: it["isReady"] and it["plugins"])
            assert status["plugins"]["policy"]["compliant"]
            await eventually(lambda: '"isReady":true' in entry.read_text())
            assert "PRIVATE KEY" not in entry.read_text()
        finally:
            await api.call(DELETE, name="shop")
            await until_gone(api)
        await eventually(lambda: not entry.exists())
        assert await server.stop() == 0
    assert "Traceback" not in server.output
