"""A lab machine: a process tree in namespaces of its own, with a private root file system."""

import json
from contextlib import suppress
from pathlib import Path

import psutil

from adapters.toolchain import locate
from tests.support.components.programs import KUBEADM, KUBECTL, KUBELET, at_version
from tests.support.lab.processes import Daemon, run, tail
from tests.support.waiting import eventually

_NAMESPACES = ("--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup")


class Machine:
    """Made by `NodeLab.boot`. It has containerd, kubeadm, kubelet, kubectl and a pod network."""

    def __init__(self, name, directory, cgroup):
        self.name = name
        self.address = None
        self._root = directory / "root"
        self._cgroup = cgroup
        self._daemon = None
        self._init = None

    async def boot(self, network, number, subnet, version):
        wanted = (at_version(KUBEADM, version), at_version(KUBELET, version), KUBECTL)
        programs = [(await locate(program)).resolve() for program in wanted]
        self._root.mkdir(parents=True)
        self._cgroup.create()
        self._daemon = Daemon(
            self._root.with_name("boot.log"),
            *self._cgroup.command_prefix,
            *("unshare", *_NAMESPACES, "--kill-child"),
            *("bash", Path(__file__).resolve().with_name("boot.sh")),
            *(self._root, self.name, " ".join(self._cgroup.paths), *programs),
        )
        self._init = await self._daemon.wait_until(self._booted_init)
        await self._connect(network, number, subnet)
        await self.run("systemctl", "start", "containerd")
        await eventually(lambda: self.run("ctr", "version"))

    @property
    def is_running(self):
        return self._init is not None and self._init.is_running()

    @property
    def command_prefix(self):
        """Put before a command to run it on the machine."""
        # Another process may have taken a dead machine's id, and with it the command.
        if not self.is_running:
            raise RuntimeError(f"The machine {self.name} is not running")
        enter = ["nsenter", f"--target={self._init.pid}", *_NAMESPACES]
        return [*self._cgroup.command_prefix, *enter]

    async def run(self, *command, env=None, **options):
        """Run a command as root and return its output. Options: `stdin`, `check`, `timeout`."""
        environment = {"HOME": "/root", **(env or {})}
        return await run(*self.command_prefix, *command, env=environment, **options)

    async def write(self, path, content, mode=0o644):
        script = 'mkdir -p "$(dirname "$1")" && cat >"$1" && chmod "$2" "$1"'
        await self.run("sh", "-c", script, "write", path, f"{mode:o}", stdin=content)

    async def load_image(self, archive):
        """Import an archive that `Image.write` made in the lab's directory."""
        inside = self._root / "tmp" / archive.name
        inside.hardlink_to(archive)
        try:
            await self.run("ctr", "--namespace=k8s.io", "images", "import", f"/tmp/{archive.name}")
        finally:
            inside.unlink()

    def log(self, name):
        """All of /var/log/NAME.log so far, also after `kill`."""
        path = self._root / f"var/log/{name}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def log_tails(self):
        """The last lines of every service's and container's log, also after `kill`."""
        logs = self._root / "var/log"
        return "\n".join(
            f"--- {self.name}: {path.relative_to(logs)}\n"
            + tail(path.read_text(errors="replace"), 15)
            for path in sorted([*logs.glob("*.log"), *logs.glob("pods/*/*/*.log")])
        )

    async def kill(self):
        """Cut the power: the kernel ends every process in a namespace whose first one dies."""
        if self.is_running:
            with suppress(psutil.NoSuchProcess):
                self._init.kill()
            await eventually(lambda: self._daemon.process.poll() is not None)
        if self._daemon is not None:
            await self._daemon.kill()

    def _booted_init(self):
        for child in psutil.Process(self._daemon.process.pid).children():
            if Path(f"/proc/{child.pid}/root/run/lab-booted").exists():
                return child
        return None

    async def _connect(self, network, number, subnet):
        self.address, pods = await network.attach(self._init.pid, number, subnet)
        commands = (
            "link set lo up",
            "link set eth0 up",
            f"address add {self.address}/24 dev eth0",
            f"route add default via {await network.gateway(subnet)}",
        )
        await self.run("ip", "-batch", "-", stdin="\n".join(commands))
        await self.write("/etc/hosts", f"127.0.0.1 localhost\n{self.address} {self.name}\n")
        await self.write("/etc/cni/net.d/10-lab.conflist", json.dumps(_pod_network(pods)))


def _pod_network(block):
    # Unlike a bridge, ptp routes between a node's own pods, so Services need no br_netfilter.
    addresses = {"type": "host-local", "subnet": block, "routes": [{"dst": "0.0.0.0/0"}]}
    return {
        "cniVersion": "0.4.0",
        "name": "lab",
        "plugins": [
            {"type": "ptp", "ipam": addresses},
            {"type": "portmap", "capabilities": {"portMappings": True}},
        ],
    }
