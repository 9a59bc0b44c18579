"""A control plane as real pods of a real cluster, through the installed command."""

import json
from dataclasses import replace

import pytest

from adapters.toolchain import HELM, MONGOD, locate
from entities.hosted_clusters.objects.restore import PYTHON_IMAGE
from entities.hosted_clusters.objects.workloads import DOCKER_HUB
from entities.versions.table import REGISTRY
from tests.support.api import kubeconfigs
from tests.support.api import managed_clusters as clusters
from tests.support.api.operations import attach, is_synced
from tests.support.api.restores import RESTORE, backed_up, restore_ends
from tests.support.components.programs import ETCD, KUBECTL, KUBERNETES_VERSION
from tests.support.lab import volumes
from tests.support.lab.cloud_lab_server import LabServer
from tests.support.lab.host_cluster import allow_dns, hosting
from tests.support.lab.images import BUSYBOX_IMAGE, REPOSITORY
from tests.support.lab.pod_hosting import HOST, JOIN, check_says, guest_input, guest_when
from tests.support.lab.processes import CommandFailed
from tests.support.lab.python_image import python_image
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1500)]

PATIENCE = 400
_HELLO = "echo hello; exec sleep inf"


class Guest:
    def __init__(self, host, api, directory):
        self.host, self.lab, self.api, self._directory = host, host.lab, api, directory

    async def create(self):
        spec = {
            "podCIDR": self.lab.network.pod_cidr,
            "dnsDomain": "guest.test",
            "registryMirrors": [
                {"registry": each, "endpoints": [f"https://{REPOSITORY}"]}
                for each in (REGISTRY, DOCKER_HUB)
            ],
        }
        etcd = {"replicas": 3, "image": f"{REPOSITORY}/etcd:{ETCD.version}"}
        await self.api.call(
            clusters.CREATE, c=guest_input(spec=spec | {"version": KUBERNETES_VERSION}, etcd=etcd)
        )
        self.status = (await self.when(is_synced))["status"]["hosted"]
        (self._directory / "kubeconfig").write_text(await kubeconfigs.direct(self.api, "guest"))

    async def when(self, condition):
        return await guest_when(self.api, condition, timeout=PATIENCE)

    async def kubectl(self, *args):
        command = (await locate(KUBECTL), f"--kubeconfig={self._directory}/kubeconfig", *args)
        return await self.lab.network.run(*command, env={"HOME": str(self._directory)})

    async def pods_on_host(self):
        found = await self.host.get_json("pods", f"--namespace={self.status['namespace']}")
        return {each["metadata"]["uid"]: each["metadata"]["name"] for each in found["items"]}


@pytest.fixture
async def guest(lab_cluster, tmp_path):
    network = lab_cluster.lab.network
    # From inside the lab, the server could not install these.
    for program in (MONGOD, HELM):
        await locate(program)
    env = {"FLEETGRAPH_EGRESS_ALLOW": network.cidr}
    async with hosting(lab_cluster) as kubeconfig, LabServer(network, tmp_path, env) as server:
        api = await server.api.new_account()
        await attach(api, HOST, kubeconfig)
        yield Guest(lab_cluster, api, tmp_path)
        assert "Traceback" not in server.output, server.output


async def test_a_hosted_cluster_takes_a_worker_keeps_its_data_and_leaves_nothing(guest):
    await guest.create()
    assert guest.status["endpoint"].startswith(f"https://{guest.host.machine.address}:3")

    worker = await guest.lab.boot("outsider", control_plane_images=False)
    try:
        await an_outside_machine_joins_and_runs_a_pod(guest, worker)
        await a_component_scales(guest)
        await its_data_outlives_its_pods(guest)
        await it_is_restored_and_its_worker_carries_on(guest)
    finally:
        await worker.kill()
    await deletion_leaves_nothing(guest)


async def an_outside_machine_joins_and_runs_a_pod(guest, worker):
    await allow_dns(guest.lab, worker)
    # Lab machines have a pod network of their own.
    await guest.kubectl("delete", "daemonset/flannel", "--namespace=kube-system")
    command = (await guest.api.one(JOIN, name="guest"))["command"]

    assert "fleetgraph: joined" in await worker.run("bash", stdin=command)

    await guest.kubectl("run", "hello", f"--image={BUSYBOX_IMAGE}", "--", "sh", "-c", _HELLO)
    await guest.kubectl("wait", "pod/hello", "--for=condition=Ready", "--timeout=240s")
    assert await eventually(lambda: guest.kubectl("logs", "hello")) == "hello\n"
    # This takes kube-proxy, CoreDNS, and CoreDNS's own way to the API server.
    lookup = ("exec", "hello", "--", "nslookup", "-type=a", "kubernetes.default.svc.guest.test")
    assert "10.43.0.1\n" in await eventually(lambda: guest.kubectl(*lookup), PATIENCE, 1)

    with pytest.raises(CommandFailed, match="this machine is a node already"):
        await worker.run("bash", stdin=command)


async def a_component_scales(guest):
    before = await guest.pods_on_host()

    await guest.api.call(clusters.UPDATE, c=guest_input(scheduler={"replicas": 2}))

    await guest.when(check_says("scheduler", "2 of 2 ready"))
    after = await guest.pods_on_host()
    (added,) = after.keys() - before.keys()
    assert after[added].startswith("kube-scheduler-")
    assert before.keys() < after.keys()


async def its_data_outlives_its_pods(guest):
    await guest.kubectl("create", "configmap", "kept", "--from-literal=answer=42")
    before = await guest.pods_on_host()

    await guest.host.kubectl("delete", "pods", "--all", f"--namespace={guest.status['namespace']}")

    assert not before.keys() & (await guest.pods_on_host()).keys()
    read = ("get", "configmap/kept", "--output=json", "--request-timeout=10s")
    kept = await eventually(lambda: guest.kubectl(*read), PATIENCE, 1)
    assert json.loads(kept)["data"] == {"answer": "42"}
    assert "flannel" not in await guest.kubectl("get", "daemonsets", "--namespace=kube-system")
    await guest.when(is_synced)


async def it_is_restored_and_its_worker_carries_on(guest):
    python = replace(await python_image(""), name=f"{REPOSITORY}/library/{PYTHON_IMAGE}")
    await guest.lab.load(guest.host.machine, python)
    await backed_up(guest.api, "guest")
    await guest.kubectl("delete", "configmap/kept")

    await guest.api.call(RESTORE, name="guest")

    restored = await restore_ends(guest.api, "guest", timeout=2 * PATIENCE)
    assert restored["endpoint"] == guest.status["endpoint"]
    assert restored["restore"]["undoBackupId"]
    assert await guest.kubectl("get", "configmap/kept", "--output=jsonpath={.data.answer}") == "42"
    assert not [each for each in (await guest.pods_on_host()).values() if "restore" in each]
    await guest.kubectl("run", "afterwards", f"--image={BUSYBOX_IMAGE}", "--", "sleep", "inf")
    await guest.kubectl("wait", "pod/afterwards", "--for=condition=Ready", "--timeout=240s")


async def deletion_leaves_nothing(guest):
    host, namespace = guest.host, guest.status["namespace"]
    assert len((await host.machine.run("ls", volumes.FOLDER)).split()) == 3

    await guest.api.call(clusters.DELETE, name="guest")
    await clusters.until_gone(guest.api, "guest")

    everything = await host.kubectl("get", "namespaces,pv,all", "--all-namespaces", "--output=json")
    assert namespace not in everything
    assert await host.machine.run("ls", volumes.FOLDER) == ""
