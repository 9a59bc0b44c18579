import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.lab.cgroups import Cgroup
from tests.support.lab.images import BUSYBOX_IMAGE
from tests.support.lab.node_lab import NodeLab, require_node_lab
from tests.support.lab.processes import Daemon, run
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

# What kubelet, kube-proxy and the CNI plugins set on a machine of their own.
SETTINGS = [
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/hostname",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
    "net/ipv4/ip_forward",
    "net/ipv4/conf/all/route_localnet",
    "net/ipv4/conf/all/send_redirects",
    "net/netfilter/nf_conntrack_max",
    "net/netfilter/nf_conntrack_buckets",
]

ABANDONED_LAB = """
import asyncio, sys
sys.path.insert(0, sys.argv[1])
from tests.support.lab.node_lab import NodeLab

async def main():
    async with NodeLab(sys.argv[2]) as lab:
        await lab.boot("abandoned", control_plane_images=False)
        print("booted", flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


def sysctls():
    paths = [Path("/proc/sys", name) for name in SETTINGS]
    return {path: path.read_text() for path in paths if path.exists()}


SYSCTLS_BEFORE_ANY_LAB = sysctls()


async def host_state():
    return {
        "sysctls": sysctls(),
        "routes": await run("ip", "-4", "route", "show", "table", "all"),
        "interfaces": await run("ip", "-brief", "link"),
        "mounts": Path("/proc/self/mounts").read_text(),
    }


def processes_in(cgroup):
    return [
        psutil.Process(int(pid))
        for members in cgroup.paths["pids"].rglob("cgroup.procs")
        for pid in members.read_text().split()
    ]


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def network_namespaces_of_this_process():
    found = set()
    for task in Path("/proc/self/task").iterdir():
        # A thread may end after it was listed.
        with suppress(FileNotFoundError):
            found.add(task.joinpath("ns/net").stat().st_ino)
    return found


async def run_a_pod_under_a_lone_kubelet(machine):
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "staticPodPath": "/etc/pods",
        "authentication": {"webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    container = {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", "id; sleep inf"]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "left-running"}}
    await machine.write("/etc/pods/pod", json.dumps({**pod, "spec": {"containers": [container]}}))
    await machine.write("/var/lib/kubelet/config.yaml", json.dumps(config))
    await machine.write(
        "/etc/default/kubelet", "KUBELET_EXTRA_ARGS='--kubeconfig= --bootstrap-kubeconfig='"
    )
    await machine.run("systemctl", "start", "kubelet")
    await eventually(lambda: "stdout F uid=0" in machine.log_tails())


async def test_a_cluster_leaves_the_hosts_sysctls_alone(lab_cluster):
    assert sysctls() == SYSCTLS_BEFORE_ANY_LAB


async def test_a_failure_leaves_nothing_behind_and_the_host_as_it_was(tmp_path):
    lab = NodeLab(tmp_path)
    before, namespaces = await host_state(), network_namespaces_of_this_process()
    processes = []

    async def fail_with_a_pod_running():
        async with lab:
            machine = await lab.boot("doomed", control_plane_images=False)
            await run_a_pod_under_a_lone_kubelet(machine)
            processes.extend(processes_in(lab.cgroup))
            assert {"kubelet", "containerd"} <= {process.name() for process in processes}
            assert await host_state() == before
            await lab.boot("x" * 100)

    with pytest.raises(RuntimeError, match="name too long"):
        await fail_with_a_pod_running()

    assert all(map(has_ended, processes))
    assert not any(path.exists() for path in lab.cgroup.paths.values())
    assert list(tmp_path.iterdir()) == []
    assert await host_state() == before
    await eventually(lambda: network_namespaces_of_this_process() == namespaces)
    with pytest.raises(RuntimeError, match="doomed is not running"):
        await lab.machines[0].run("true")


async def test_a_lab_is_removed_after_its_owner_was_killed(tmp_path, pytestconfig):
    require_node_lab()
    labs = tmp_path / "labs"
    owner = Daemon(
        tmp_path / "owner.log", sys.executable, "-c", ABANDONED_LAB, pytestconfig.rootpath, labs
    )
    try:
        await owner.wait_until(lambda: "booted" in owner.log_tail())
        [directory] = labs.iterdir()
        cgroup = Cgroup.own().child(directory.name)
        processes = processes_in(cgroup)
    finally:
        await owner.kill()

    await eventually(lambda: not directory.exists())
    assert processes
    assert all(map(has_ended, processes))
    assert not any(path.exists() for path in cgroup.paths.values())
