"""A kubeadm cluster on lab machines. It has kube-proxy, but no DNS and no storage class."""

import json
from contextlib import contextmanager

from tests.support.components.programs import ETCD, KUBERNETES_VERSION
from tests.support.lab.cluster_access import ClusterAccess
from tests.support.lab.images import BUSYBOX_IMAGE, REPOSITORY
from tests.support.pki import Authority
from tests.support.waiting import eventually

_API_PORT = 6443
# These judge the host, which the lab has to take as it is.
_IGNORED_CHECKS = "--ignore-preflight-errors=SystemVerification,NumCPU"


class KubeadmCluster(ClusterAccess):
    image = BUSYBOX_IMAGE

    def __init__(self, lab, machine, port):
        directory = lab.directory / f"cluster-{port}"
        super().__init__(directory, f"https://127.0.0.1:{port}", Authority("kubernetes"))
        self.lab = lab
        self.machine = machine
        """The control plane's, which also runs pods."""

    @classmethod
    async def start(cls, lab, name="control"):
        machine = await lab.boot(name)
        cluster = cls(lab, machine, await lab.network.forward(machine.address, _API_PORT))
        await machine.write("/etc/kubernetes/pki/ca.crt", cluster.ca_pem)
        await machine.write("/etc/kubernetes/pki/ca.key", cluster.authority.identity.key_pem, 0o600)
        await machine.write("/etc/kubeadm.yaml", "\n---\n".join(map(json.dumps, _configuration())))
        with _showing_logs(machine):
            await machine.run("kubeadm", "init", "--config=/etc/kubeadm.yaml", _IGNORED_CHECKS)
            await cluster._wait_until_ready(machine)
        return cluster

    async def add_worker(self, name="worker", subnet=0):
        """Boot a machine, join it, and return it once its node is Ready."""
        worker = await self.lab.boot(name, subnet=subnet, control_plane_images=False)
        join = await self.machine.run("kubeadm", "token", "create", "--print-join-command")
        with _showing_logs(worker):
            await worker.run(*join.split(), _IGNORED_CHECKS)
            await self._wait_until_ready(worker)
        return worker

    async def remove_worker(self, worker):
        await worker.kill()
        await self.kubectl("delete", "node", worker.name)
        on_worker = f"--field-selector=spec.nodeName={worker.name}"
        await self.kubectl("delete", "pods", "--all-namespaces", on_worker, "--force")

    async def _wait_until_ready(self, machine):
        async def takes_pods():
            node = await self.get_json("node", machine.name)
            conditions = {each["type"]: each["status"] for each in node["status"]["conditions"]}
            return conditions["Ready"] == "True" and not node["spec"].get("taints")

        async def routes_services():
            return "default/kubernetes" in await machine.run("iptables-save", "--table=nat")

        await eventually(routes_services, timeout=180, interval=0.25)
        await eventually(takes_pods, timeout=180, interval=0.5)
        await eventually(lambda: self.get_json("serviceaccount", "default"))


@contextmanager
def _showing_logs(machine):
    try:
        yield
    except Exception as error:
        error.add_note(machine.log_tails())
        raise


def _configuration():
    kubeadm = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    # On a busy host a leader misses its renewal and exits.
    alone = {"extraArgs": [{"name": "leader-elect", "value": "false"}]}
    no_fsync = [{"name": "unsafe-no-fsync", "value": "true"}]
    return [
        {
            **kubeadm,
            "kind": "InitConfiguration",
            "nodeRegistration": {"taints": [], "imagePullPolicy": "Never"},
            "patches": {"directory": "/etc/lab/kubeadm-patches"},
            "skipPhases": ["addon/coredns"],
        },
        {
            **kubeadm,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": f"v{KUBERNETES_VERSION}",
            "imageRepository": REPOSITORY,
            "encryptionAlgorithm": "ECDSA-P256",
            "etcd": {"local": {"imageTag": ETCD.version, "extraArgs": no_fsync}},
            "apiServer": {"certSANs": ["127.0.0.1"]},
            "controllerManager": alone,
            "scheduler": alone,
        },
        {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            # Any other value makes it resize the host's connection table.
            "conntrack": {"maxPerCore": 0},
            "oomScoreAdj": 0,
        },
    ]
