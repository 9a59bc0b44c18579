"""Parts of the boot script, each run in namespaces of its own."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack

import pytest

from adapters.bootstrap import JoinDetails, NodeRole, user_data
from adapters.bootstrap.package_files import packaged
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import ClusterPki
from tests.support.lab.cloud_config import CloudConfig
from tests.support.lab.cloud_lab_nodes import node_boot
from tests.support.lab.lifetime import require_node_lab
from tests.support.lab.network import Network
from tests.support.lab.processes import run

NVIDIA, GPU, BRIDGE = "10DE", "03", "06"
PORTS = (53, 80, 443, 988, 8080)


def files_of(**changes):
    return CloudConfig(user_data(node_boot(**changes))).files


async def run_apart(script, folders):
    """Without a network, and with each of `folders` in place of one of the machine's."""
    require_node_lab()
    mounts = "".join(f"mount --bind {own} {path}\n" for path, own in folders.items())
    return await run("unshare", "--mount", "--net", "bash", "-euc", mounts + script)


@pytest.mark.parametrize(
    ("device", "modules"),
    [
        pytest.param("13F2", "", id="M60"),
        pytest.param("15F8", "", id="P100"),
        pytest.param("1DB1", "", id="V100"),
        pytest.param("1EB8", "-open", id="T4"),
        pytest.param("20B0", "-open", id="A100"),
        pytest.param("2342", "-open", id="GH200"),
        pytest.param("2901", "-open", id="B200"),
    ],
)
async def test_a_gpu_gets_the_modules_that_support_it(tmp_path, device, modules):
    # An NVSwitch and another maker's display adapter have low ids too.
    devices = [(NVIDIA, device, GPU), (NVIDIA, "1AF1", BRIDGE), ("1D0F", "1111", GPU)]
    for slot, (vendor, model, kind) in enumerate(devices):
        (folder := tmp_path / f"bus/pci/devices/0000:00:0{slot}.0").mkdir(parents=True)
        alias = f"pci:v0000{vendor}d0000{model}sv0000{vendor}sd00001212bc{kind}sc02i00\n"
        (folder / "modalias").write_text(alias)
    tools = 'has() { [ "$1" = nvidia-ctk ]; }; step() { :; }; modprobe() { :; }\n'
    tools += 'packages() { echo "$@"; }\n'

    installed = await run_apart(tools + packaged("gpu.sh"), {"/sys": tmp_path})

    assert f"nvidia-headless-580-server{modules}" in installed.split()


async def test_k3s_nodes_keep_forwarding_when_sysctls_are_reloaded(tmp_path):
    (settings := tmp_path / "etc/sysctl.d").mkdir(parents=True)
    (settings / "60-gce-network-security.conf").write_text("net.ipv4.ip_forward=0\n")
    (programs := tmp_path / "bin").mkdir()
    (programs / "k3s-install.sh").touch()
    install = packaged("k3s-install.sh")
    script = f"VERSION=v1; k3s() {{ echo 'k3s v1 '; }}\n{install}"

    await run_apart(script, {"/usr/local/bin": programs, "/etc": settings.parent})

    # The file whose name sorts last wins.
    assert max(settings.iterdir()).read_text() == "net.ipv4.ip_forward=1\n"
    authority = ClusterPki.generate().server_ca.certificate
    invitation = JoinDetails(Distribution.K3S, "v1.34.3+k3s1", "https://a.test", authority, "a.b")
    assert install in files_of(distribution=Distribution.K3S)["/etc/fleetgraph/boot.sh"]
    assert install in invitation.command()


@pytest.mark.parametrize("role", NodeRole)
def test_k3s_sends_packets_that_fit_between_regions(role):
    files = files_of(distribution=Distribution.K3S, role=role, pod_cidr="10.99.0.0/16")
    config = json.loads(files["/etc/rancher/k3s/config.yaml"])

    assert json.loads(files[config["flannel-conf"]]) == {
        "Network": "10.99.0.0/16",
        "Backend": {"Type": "wireguard", "PersistentKeepaliveInterval": 25, "MTU": 1460},
    }


async def behind(node, subnet, stack):
    """Another namespace, whose only way out is the node. Returns it and its address."""
    other = await stack.enter_async_context(Network())
    thread = other.command_prefix[-1].split("/")[-3]
    address, _ = await node.attach(thread, 10 + subnet, subnet)
    route = f"route add default via {await node.gateway(subnet)}"
    await other.ip(f"address add {address}/24 dev eth0", "link set eth0 up", route)
    return other, address


async def open_ports(network, address):
    async def is_open(port):
        with await network.socket() as caller:
            caller.settimeout(2)
            return await asyncio.to_thread(caller.connect_ex, (address, port)) == 0

    answers = await asyncio.gather(*map(is_open, PORTS))
    return {port for port, answer in zip(PORTS, answers, strict=True) if answer}


@pytest.mark.slow
async def test_pods_reach_only_dns_at_the_metadata_address(tmp_path):
    require_node_lab()
    async with AsyncExitStack() as stack:
        node = await stack.enter_async_context(Network())
        (pod, _), (cloud, mock) = [await behind(node, subnet, stack) for subnet in (0, 1)]
        for port in PORTS:
            listener = stack.enter_context(await cloud.socket(socket.SOCK_STREAM))
            listener.bind((mock, port))
            listener.listen()
        assert await open_ports(pod, mock) == set(PORTS)

        (settings := tmp_path / "fleetgraph").mkdir()
        (settings / "node.env").write_text(f"METADATA_URL=http://{mock}\nREMOTE=\n")
        script = files_of()["/etc/fleetgraph/network.sh"].replace("/etc/", f"{tmp_path}/")
        await node.run("bash", "-c", script)

        assert await open_ports(pod, mock) == {53}
        assert await open_ports(node, mock) == set(PORTS)
