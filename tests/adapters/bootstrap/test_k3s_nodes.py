"""k3s itself cannot be had here, so these end where its installer is called."""

import asyncio
import io
import json
import platform
from hashlib import sha256

import pytest

from adapters.bootstrap import NodeRole, join_token
from adapters.bootstrap.receiver import Receiver
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import ClusterPki
from entities.egress import EgressPolicy
from tests.support.lab.cloud_lab_nodes import HOUR, LabSite
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.full]

TLS = "/var/lib/rancher/k3s/server/tls"
K3S = {"distribution": Distribution.K3S}


async def configuration(machine):
    paths = ("/etc/rancher/k3s/config.yaml", "/etc/rancher/k3s/config.yaml.d/50-join.yaml")
    public, secret = [json.loads(await machine.run("cat", path)) for path in paths]
    assert await machine.run("stat", "--format=%a", paths[1]) == "600\n"
    return public | secret


@pytest.mark.parametrize("open_site", [LabSite.on_aws, LabSite.on_gcp])
async def test_each_role_gets_its_keys_tokens_and_settings(cloud_lab, open_site):
    site, pki, token = await open_site(cloud_lab), ClusterPki.generate(), join_token(HOUR)
    machines = {}
    for role in NodeRole:
        boot = site.boot(role.value, role, gpu=role == NodeRole.WORKER, **K3S)
        instance = await site.launch(boot)
        console = await site.admit(boot, pki, token.text)
        assert not any(each in console for each in (pki.server_token, token.text, "PRIVATE KEY"))
        machines[role] = cloud_lab.machine(instance.id)
    first, second, worker = machines.values()

    for name, pair in {
        "server-ca": pki.server_ca,
        "client-ca": pki.client_ca,
        "request-header-ca": pki.front_proxy_ca,
        "etcd/server-ca": pki.etcd_ca,
        "etcd/peer-ca": pki.etcd_peer_ca,
    }.items():
        assert await first.run("cat", f"{TLS}/{name}.crt") == pair.certificate
        assert await first.run("cat", f"{TLS}/{name}.key") == pair.key
    assert await first.run("cat", f"{TLS}/service.key") == pki.service_account_key
    pinned = "K10" + (await first.run("sha256sum", f"{TLS}/server-ca.crt"))[:64]
    server_url = f"https://{site.network.endpoint}:6443"

    for machine, how in ((first, {"cluster-init": True}), (second, {"server": server_url})):
        config = await configuration(machine)
        assert {key: config[key] for key in ("cluster-init", "server") if key in config} == how
        assert config["token"] == f"{pinned}::server:{pki.server_token}"
        assert config["agent-token"] == pki.agent_token
        assert config["tls-san"] == [site.network.endpoint]
        assert config["advertise-address"] == machine.address
        assert config["flannel-backend"] == "wireguard-native"
        assert config["node-taint"] == ["node-role.kubernetes.io/control-plane:NoSchedule"]
        assert machine.log("k3s-install") == "v1.34.3+k3s1 server\n"

    config = await configuration(worker)
    assert (config["server"], config["token"]) == (server_url, f"{pinned}::{token.text}")
    assert config["default-runtime"] == "nvidia"
    assert "agent-token" not in config
    assert worker.log("k3s-install") == "v1.34.3+k3s1 agent\n"
    for machine, unit in ((first, "k3s"), (worker, "k3s-agent")):
        assert await machine.run("systemctl", "is-active", "k3s-renew.timer") == "active\n"
        service = await machine.run("cat", "/etc/systemd/system/k3s-renew.service")
        assert service.endswith(f"|| systemctl try-restart {unit}'\n")


async def test_a_founder_that_restores_resets_etcd_before_it_calls_the_installer(cloud_lab):
    site, pki = await LabSite.on_gcp(cloud_lab), ClusterPki.generate()
    boot = site.boot("again", NodeRole.FIRST, restores=True, **K3S)
    instance = await site.launch(boot)
    machine = await eventually(lambda: cloud_lab.machine(instance.id))
    booting = asyncio.ensure_future(site.admit(boot, pki))
    await eventually(lambda: "waiting for the snapshot" in site.cloud.consoles.get(instance.id, ""))
    recorder = 'echo "$*" >/var/log/k3s-reset.log; cp /var/lib/fleetgraph/snapshot.db /var/log'
    await machine.write("/usr/local/bin/k3s", f"#!/bin/sh\n{recorder}\n", 0o755)
    assert await machine.run("ls", "/var/log/k3s-install.log", check=False) == ""

    port, snapshot = await cloud_lab.lab.network.forward(machine.address, 6443), b"etcd's data"
    snapshot += sha256(snapshot).digest()
    loopback = EgressPolicy(allow_loopback=True)
    async with Receiver(f"https://127.0.0.1:{port}", pki, loopback) as receiver:
        await eventually(receiver.is_listening)
        await receiver.send(io.BytesIO(snapshot))
    await booting

    path = "--cluster-reset-restore-path=/var/lib/fleetgraph/snapshot.db"
    assert machine.log("k3s-reset") == f"server --cluster-reset {path} --etcd-s3=false\n"
    assert (await machine.run("sha256sum", "/var/log/snapshot.db"))[:64] == sha256(
        snapshot
    ).hexdigest()
    assert machine.log("k3s-install") == "v1.34.3+k3s1 server\n"
    assert (await configuration(machine))["token"].endswith(f"::server:{pki.server_token}")
    assert await machine.run("ls", "/var/lib/fleetgraph") == ""
    assert "receiver.pem" not in await machine.run("ls", "/etc/fleetgraph")


async def test_another_version_is_downloaded_and_checked(cloud_lab):
    site, program = await LabSite.on_gcp(cloud_lab), b"#!/bin/sh\necho downloaded\n"
    name, arch = ("k3s", "amd64") if platform.machine() == "x86_64" else ("k3s-arm64", "arm64")
    for version, content in (("v1.33.1", program), ("v1.33.2", program[:-5])):
        release = f"github.com/k3s-io/k3s/releases/download/{version}%2Bk3s1"
        cloud_lab.downloads[f"{release}/{name}"] = content
        sums = f"{sha256(program).hexdigest()}  {name}\n"
        cloud_lab.downloads[f"{release}/sha256sum-{arch}.txt"] = sums.encode()

    boot = site.boot("whole", NodeRole.FIRST, version="1.33.1", **K3S)
    whole = await site.launch(boot)
    cut = await site.launch(site.boot("cut", NodeRole.FIRST, version="1.33.2", **K3S))
    await site.admit(boot, ClusterPki.generate())
    assert await cloud_lab.machine(whole.id).run("k3s") == "downloaded\n"
    console = await site.final_console(cut)
    assert "has a wrong checksum" in console
    assert "FAILED while downloading k3s v1.33.2+k3s1" in console
