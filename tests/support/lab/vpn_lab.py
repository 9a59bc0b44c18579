"""Hosts for VPN tests: namespaces on a lab network, each with a private /run and no resolver."""

import asyncio
import base64
import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import psutil

from tests.support.components.server import COMMAND
from tests.support.lab.network import splice
from tests.support.lab.processes import SYSTEM_PATH, CommandFailed, Daemon, run
from tests.support.requirements import require
from tests.support.waiting import eventually

ISSUE = """mutation ($gvpn: String, $cluster: String, $rotate: Boolean, $rotateKey: Boolean) {
  infra_issueVPNGatewayCredential(
    gvpn: $gvpn, clusterName: $cluster, rotate: $rotate, rotateKey: $rotateKey
  ) { secret }
}"""
CREATE_DEVICE = """mutation ($d: GlobalVPNDeviceIn!) { infra_createGlobalVPNDevice(gvpnDevice: $d) {
  ipAddr publicKey wireguardConfig { value }
} }"""
GET_DEVICE = """query ($name: String!) {
  infra_getGlobalVPNDevice(gvpn: "default", deviceName: $name) {
    lastHandshakeAt publicEndpoint recordVersion updateTime
  }
}"""
GET_HUB = """{ infra_getGlobalVPN(name: "default") {
  reportedEndpoint recordVersion updateTime gateway { online endpoint lastSeenAt address }
} }"""
GET_LINK = """query ($name: String!) { infra_getBYOKCluster(name: $name) {
  vpnGateway { online endpoint lastHandshakeAt address }
} }"""
GET_SERVICE = """query ($cluster: String!, $name: String!) {
  infra_getService(clusterName: $cluster, name: $name) {
    vpnAddress vpnName vpnAddressUnavailableReason
  }
}"""
HUB_ADDRESS = "100.64.0.1"

_TOOLS = ("wg", "wg-quick", "wireguard-go", "nft", "dnsmasq", "ping", "dig", "curl", "busybox")
_CLONE_NEWNET = 0x40000000
_BOOT = """set -e
[ $$ = 1 ]
mount -t tmpfs -o mode=755 tmpfs /run
if [ -e /etc/resolv.conf ]; then touch /run/empty; mount --bind /run/empty /etc/resolv.conf; fi
ip link set lo up
touch /run/vpn-host
while true; do sleep infinity & wait; done"""


def require_vpn_lab():
    require(sys.platform == "linux" and os.geteuid() == 0, "VPN tests need root on Linux")
    missing = [each for each in _TOOLS if not shutil.which(each, path=SYSTEM_PATH)]
    require(not missing, f"VPN tests need {missing}: install the packages in .ci/system-packages")
    probe = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True)
    require(probe.returncode == 0, "VPN tests must create namespaces: use a privileged machine")


async def issue(api, cluster=None, **options):
    return (await api.one(ISSUE, cluster=cluster, **options))["secret"]


def device_input(name, vpn="default", **fields):
    return {"displayName": name, "metadata": {"name": name}, "globalVPNName": vpn} | fields


class Host:
    """Whatever is started on it ends with it."""

    def __init__(self, directory, pid):
        self.directory, self.pid = directory, pid
        self.address = self.vpn_address = self.public_key = None
        self._enter = ["nsenter", f"--target={pid}", "--net", "--mount", "--pid"]
        self._starts = 0

    async def run(self, *command, **options):
        return await run(*self._enter, *command, **options)

    def start(self, *command):
        self._starts += 1
        return Daemon(self.directory / f"{self._starts}.log", *self._enter, *command)

    async def reaches(self, address):
        with suppress(CommandFailed):
            return bool(await self.run("ping", "-n", "-c", "1", "-W", "1", address))
        return False

    async def fetch(self, address, port=80):
        return await self.run("curl", "-sS", "--max-time", "5", f"http://{address}:{port}/")

    async def resolve(self, name, *options):
        return (await self.run("dig", f"@{HUB_ADDRESS}", "+tries=1", name, *options)).strip()

    def serve_page(self, text, port):
        (self.directory / "index.html").write_text(text)
        return self.start("busybox", "httpd", "-f", "-p", port, "-h", self.directory)

    async def join(self, api, name, hub):
        """Become a device, as its owner would."""
        device = await api.one(CREATE_DEVICE, d=device_input(name))
        self.vpn_address, self.public_key = device["ipAddr"], device["publicKey"]
        config = self.directory / "vpn.conf"
        config.touch(mode=0o600)
        config.write_bytes(base64.b64decode(device["wireguardConfig"]["value"]))
        # A device that comes before the hub knows it waits five seconds to try again.
        await eventually(lambda: hub.has_peer(self))
        await self.run("wg-quick", "up", config)
        await eventually(lambda: self.reaches(HUB_ADDRESS))

    async def has_peer(self, device):
        return device.public_key in await self.run("wg", "show", "kl0", "peers")

    async def start_gateway(self, *arguments):
        gateway = self.start("env", f"HOME={self.directory}", COMMAND, "gateway", *arguments)
        await gateway.wait_until(lambda: "the gateway is up" in gateway.log_path.read_text())
        return gateway

    async def connect_cluster(self, api, name, url):
        credential = self.directory / "credential"
        credential.write_text(await issue(api, name))
        return await self.start_gateway(
            f"--cluster={name}", f"--url={url}", f"--credential-file={credential}"
        )

    @asynccontextmanager
    async def sharing_loopback(self, port):
        """Lead this port of the host's 127.0.0.1 to the test's, as if the server ran on it."""

        async def relay(reader, writer):
            with closing(writer), suppress(OSError, asyncio.CancelledError):
                await splice((reader, writer), await asyncio.open_connection("127.0.0.1", port))

        # The thread ends with the pool, so nothing else runs in the namespace.
        with ThreadPoolExecutor(1) as thread:
            listener = thread.submit(self._listen_inside, port).result()
        with closing(await asyncio.start_server(relay, sock=listener)):
            yield

    def _listen_inside(self, port):
        with Path(f"/proc/{self.pid}/ns/net").open() as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0
        return socket.create_server(("127.0.0.1", port))


async def stop_gateway(gateway, how=signal.SIGTERM):
    """nsenter passes on its child's exit status, but no signal."""
    (child,) = psutil.Process(gateway.process.pid).children()
    child.send_signal(how)
    return await asyncio.to_thread(gateway.process.wait, 60)


@asynccontextmanager
async def _namespaces(directory, *prefix):
    directory.mkdir(parents=True)
    holder = Daemon(
        directory / "boot.log",
        *(*prefix, "unshare", "--mount", "--pid", "--mount-proc", "--kill-child"),
        *("bash", "-c", _BOOT),
    )

    def booted():
        children = psutil.Process(holder.process.pid).children()
        return [c.pid for c in children if Path(f"/proc/{c.pid}/root/run/vpn-host").exists()]

    try:
        yield Host(directory, *await holder.wait_until(booted))
    finally:
        await holder.kill()


@asynccontextmanager
async def host(network, directory, number):
    async with _namespaces(directory, "unshare", "--net") as it:
        it.address, _ = await network.attach(it.pid, number, 0)
        commands = (
            "link set eth0 up",
            f"address add {it.address}/24 dev eth0",
            f"route add default via {await network.gateway(0)}",
        )
        await it.run("ip", "-batch", "-", stdin="\n".join(commands))
        await it.run("tee", "/proc/sys/net/ipv4/ip_forward", stdin="0")
        yield it


def beside(machine, directory):
    """A host in a lab machine's network, which unlike the machine has the project's files."""
    (target,) = (word for word in machine.command_prefix if str(word).startswith("--target="))
    return _namespaces(directory, "nsenter", target, "--net")
