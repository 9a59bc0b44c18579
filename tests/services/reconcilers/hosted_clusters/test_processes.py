"""Control planes as processes, with the real programs. The tests of `running` share one."""

import asyncio
import shutil
import socket
import ssl
import stat
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from types import SimpleNamespace

import httpx
import psutil
import pytest

from entities.base import now
from entities.hosted_clusters import pki
from entities.hosted_clusters.cluster import Component
from tests.support.api import kubeconfigs, plugins, templates
from tests.support.api.hosted_clusters import (
    CREATE,
    GET,
    UPDATE,
    Kubectl,
    hosted_input,
    hosted_when,
    is_gone,
    is_ready,
    ports_of,
    processes_in,
)
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.managed_clusters import DELETE, KUBECONFIG, RETRY
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

STEPS = ["pki", "etcd", "apiServer", "controllerManager", "scheduler"]


@pytest.fixture(scope="module")
async def server(mongo_url, tmp_path_factory):
    """Its egress policy allows nothing on loopback."""
    directory = tmp_path_factory.mktemp("a, data directory")
    settings = {"max_process_clusters": 5, "egress_allow": "192.0.2.0/24"}
    async with (
        recycled_backend(mongo_url, directory, OPERATOR_TOKEN, **settings) as backend,
        reconciling(backend),
        client_of(backend) as http,
    ):
        api = Api(http, OPERATOR_TOKEN)
        yield SimpleNamespace(backend=backend, api=api, directory=directory)


@pytest.fixture(scope="module")
async def running(server):
    """The cluster `prod`, with a release that was asked for before it was up."""
    api = server.api
    await api.call(CREATE, c=hosted_input("prod", labels={"env": "prod"}, paused=True))
    await api.call(templates.INSTALL, service=templates.service() | {"wait": False})
    held = await hosted_when(api, "prod", lambda it: it["status"]["reason"])
    assert (held["status"]["phase"], held["endpoint"]) == ("Pending", None)
    await api.call(UPDATE, c=hosted_input("prod", paused=False))
    cluster = await hosted_when(api, "prod", is_ready)
    return SimpleNamespace(
        cluster=cluster,
        home=server.directory / "hosted" / cluster["id"],
        kubectl=await Kubectl.of(api, "prod", server.directory),
    )


async def test_it_comes_up_in_order_and_answers_kubectl(running):
    cluster, status = running.cluster, running.cluster["status"]
    assert [each["name"] for each in status["checkList"]][:6] == [*STEPS, "connection"]
    passed_at = [status["checks"][each]["startedAt"] for each in STEPS]
    assert passed_at == sorted(passed_at)
    assert (status["phase"], cluster["kubernetesVersion"]) == ("Provisioned", "v1.34.3")
    assert status["hosted"]["endpoint"] == f"https://127.0.0.1:{ports_of(cluster)['api']}"
    uid = await running.kubectl("get", "ns", "kube-system", "-o=jsonpath={.metadata.uid}")
    assert uid == cluster["clusterUID"]


async def test_a_chart_is_installed_and_its_controllers_and_scheduler_act_on_it(server, running):
    pods = """{ infra_listPods(clusterName: "prod") { edges { node { metadata { name } } } } }"""
    await eventually(lambda: server.api.nodes(pods), 110)
    reason = "-o=jsonpath={.items[0].status.conditions[0].reason}"
    assert await eventually(lambda: running.kubectl("get", "pods", reason)) == "Unschedulable"


async def test_it_listens_on_loopback_keeps_private_files_and_admits_no_stranger(running):
    ports = ports_of(running.cluster)
    listening = {
        tuple(each.laddr)
        for process in processes_in(running.home).values()
        for each in process.net_connections()
        if each.status == "LISTEN"
    }
    assert listening == {("127.0.0.1", port) for port in ports.values()}
    assert [p for p in running.home.rglob("*") if stat.S_IMODE(p.stat().st_mode) & 0o077] == []

    tls = ssl.create_default_context(cafile=running.home / "etcd/etcd-ca.crt")
    tls.load_verify_locations(running.home / "kube-apiserver/ca.crt")
    async with httpx.AsyncClient(verify=tls, trust_env=False, timeout=60) as http:
        for name in ("etcd", "etcd-peer"):
            with pytest.raises((httpx.TransportError, ssl.SSLError)):
                await http.get(f"https://127.0.0.1:{ports[name]}/version")
        for name in ("api", "controllers", "scheduler"):
            assert (await http.get(f"https://127.0.0.1:{ports[name]}/metrics")).status_code == 403


async def test_only_operators_get_its_kubeconfig_or_reach_it_with_a_selector(server, running):
    admin = await server.api.with_role("admin")
    assert (await admin.one(KUBECONFIG, name="prod"))["adminKubeconfig"] is None
    assert "only operators" in (await admin.refusal(kubeconfigs.DIRECT, name="prod"))["message"]
    await admin.call(plugins.CREATE, p=plugins.plugin_input(targets={"selector": "env=prod"}))
    await plugins.plugin_when(admin, {})

    await server.api.call(plugins.UPDATE, p=plugins.change(install=plugins.pod("checked")))
    await eventually(lambda: running.kubectl("get", "jobs", "--all-namespaces", "-o=name"))
    elsewhere = plugins.change(uninstall=plugins.pod("mine"), targets={"selector": "env=dev"})
    assert (await admin.refusal(plugins.UPDATE, p=elsewhere))["code"] == "FORBIDDEN"
    await admin.call(plugins.DELETE, force=True)


async def test_a_program_that_crashes_is_started_again(running):
    before = processes_in(running.home)["kube-scheduler"]
    before.kill()
    await eventually(lambda: processes_in(running.home).get("kube-scheduler", before) != before)


@asynccontextmanager
async def port_taken_from(running, program, port):
    def take():
        if process := processes_in(running.home).get(program):
            # It may be the one that the last attempt killed.
            with suppress(psutil.NoSuchProcess):
                process.kill()
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError:
            return None

    with await eventually(take, interval=0.01):
        yield


async def test_a_retry_leaves_a_taken_port_and_renewal_keeps_the_data(server, running, monkeypatch):
    api, old = server.api, ports_of(running.cluster)
    certificate = running.home / "kube-apiserver/apiserver.crt"
    first_certificate = certificate.read_text()
    async with port_taken_from(running, "kube-scheduler", old["scheduler"]):
        await api.call(UPDATE, c=hosted_input("prod", displayName="Looked at again"))
        blocked = await hosted_when(
            api, "prod", lambda it: it["status"]["checks"]["scheduler"]["reason"] == "PORT_IN_USE"
        )
        assert "infra_retryCluster" in blocked["status"]["reason"]
        monkeypatch.setattr(pki, "now", lambda: now() + timedelta(days=300))
        await api.call(RETRY, name="prod")
        moved = await hosted_when(api, "prod", is_ready)

    assert ports_of(moved)["scheduler"] != old["scheduler"]
    assert certificate.read_text() != first_certificate
    expiry_of = lambda it: it["status"]["hosted"]["certificatesExpireAt"]  # noqa: E731
    assert expiry_of(moved) > expiry_of(blocked)
    kubectl = await Kubectl.of(api, "prod", server.directory)
    assert await kubectl("get", "statefulsets", "-o=name") == "statefulset.apps/db\n"


@pytest.mark.full
async def test_a_pause_does_not_let_its_certificates_run_out(server, running, monkeypatch):
    api, before = server.api, processes_in(running.home)
    await api.call(UPDATE, c=hosted_input("prod", paused=True))
    await hosted_when(api, "prod", lambda it: "paused" in (it["status"]["reason"] or ""))

    monkeypatch.setattr(pki, "now", lambda: now() + timedelta(days=600))

    await eventually(lambda: not any(each.is_running() for each in before.values()), 120)
    kubectl = await Kubectl.of(api, "prod", server.directory)
    await eventually(lambda: kubectl("get", "namespaces"), 120)
    await api.call(UPDATE, c=hosted_input("prod", paused=False))
    await hosted_when(api, "prod", is_ready)


async def test_lost_data_is_reported_and_not_replaced_by_an_empty_cluster(server, running):
    shutil.move(running.home / "etcd/data", running.home / "etcd/moved")
    processes_in(running.home)["etcd"].kill()
    supervised = server.backend.processes.running(running.cluster["id"], Component.ETCD)
    await eventually(lambda: supervised.problem and supervised.problem.reason == "DATA_LOST")
    await server.api.call(UPDATE, c=hosted_input("prod"))
    failed = await hosted_when(server.api, "prod", lambda it: it["status"]["phase"] == "Failed")
    assert failed["status"]["checks"]["etcd"]["reason"] == "CONTROL_PLANE_LOST"


async def test_it_expires_once_it_hosts_no_other_and_leaves_nothing(server, running, timing):
    api = server.api
    timing(cluster_expiry_retry=0.1)
    await api.call(CREATE, c=hosted_input("guest", hosted={"hostCluster": "prod"}, paused=True))
    await api.call(UPDATE, c=hosted_input("prod", ttlSeconds=1))
    await asyncio.sleep(1)
    version = (await api.one(RETRY, name="prod"))["recordVersion"]
    await hosted_when(
        api, "prod", lambda it: it["status"]["checks"]["pki"]["generation"] == version
    )
    assert not (await api.one(GET, name="prod"))["markedForDeletion"]

    await api.call(DELETE, name="guest", force=True)
    await is_gone(api, "prod")
    assert (running.home.exists(), processes_in(running.home)) == (False, {})


async def test_a_forced_deletion_during_the_start_leaves_nothing(server):
    cluster = await server.api.one(CREATE, c=hosted_input("brief"))
    home = server.directory / "hosted" / cluster["id"]
    await eventually(lambda: processes_in(home))
    await server.api.call(DELETE, name="brief", force=True)
    assert (home.exists(), processes_in(home)) == (False, {})
