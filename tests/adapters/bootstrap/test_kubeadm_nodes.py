import json
from ipaddress import ip_network

import pytest

from adapters.bootstrap import NodeRole, join_token, remove_etcd_member
from adapters.kubernetes.client import KubeClient
from adapters.kubernetes.failures import KubeError
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import ClusterPki
from entities.clouds.cloud import CloudError, Endpoint
from entities.egress import EgressPolicy
from entities.kubernetes.scheduling import Taint
from tests.support.lab.cloud_lab_nodes import HOUR, LabSite
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1200)]


class Cluster:
    def __init__(self, lab, site):
        self.lab, self.site, self.pki = lab, site, ClusterPki.generate()
        url = f"https://{site.network.endpoint}:6443"
        self.access = self.pki.access(Distribution.KUBEADM, url, "tester", HOUR)

    async def kubectl(self, *args, **options):
        return await self.lab.kubectl(self.access.to_kubeconfig(), *args, **options)

    async def found(self):
        boot = self.site.boot("first", NodeRole.FIRST)
        instance = await self.site.launch(boot)
        await self.site.route(instance)
        assert "PRIVATE KEY" not in await self.site.admit(boot, self.pki)
        await self.ready("first")
        return instance

    async def join(self, site, boot):
        token = join_token(HOUR)
        await self.kubectl("apply", "--filename=-", stdin=json.dumps(token.manifest))
        instance = await site.launch(boot)
        assert token.text not in await site.admit(boot, self.pki, token.text)
        await self.kubectl("delete", f"--raw={token.path}")
        await self.ready(boot.node_name)
        return instance

    async def ready(self, name):
        await eventually(lambda: self.kubectl("wait", f"node/{name}", "--for=condition=Ready"), 180)

    async def node(self, name):
        return json.loads(await self.kubectl("get", "node", name, "--output=json"))


async def test_a_first_node_and_a_remote_worker_become_ready(cloud_lab):
    cluster = Cluster(cloud_lab, await LabSite.on_gcp(cloud_lab, Endpoint.ADDRESS))
    first = await cluster.found()
    elsewhere = await LabSite.on_aws(cloud_lab, Endpoint.NONE)
    boot = elsewhere.boot(
        "worker",
        NodeRole.WORKER,
        endpoint=cluster.site.network.endpoint,
        remote=True,
        labels={"tier": "web", "node-role.kubernetes.io/web": ""},
        taints=[Taint(key="spot", value="yes", effect="PreferNoSchedule")],
    )
    worker = await cluster.join(elsewhere, boot)

    node = await cluster.node("worker")
    assert node["metadata"]["labels"]["tier"] == "web"
    assert {"key": "spot", "value": "yes", "effect": "PreferNoSchedule"} in node["spec"]["taints"]
    taints = (await cluster.node("first"))["spec"]["taints"]
    assert {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"} in taints
    machine = cloud_lab.machine(worker.id)
    assert "token" not in await machine.run("sh", "-c", "cat /etc/fleetgraph/kubeadm.d/*")
    assert await machine.run("ls", "/etc/kubernetes/pki") == "ca.crt\n"

    await cluster.kubectl("run", "probe", f"--image={cloud_lab.image}", "--", "sleep", "inf")
    await cluster.kubectl("wait", "pod/probe", "--for=condition=Ready", "--timeout=180s")

    async def pod_reaches(host, port):
        script = f"nc -w 3 {host} {port} -e true && echo open || echo closed"
        return await cluster.kubectl("exec", "probe", "--", "sh", "-c", script) == "open\n"

    # As between real clouds, the control plane's private address is out of reach.
    to_private = ("-d", first.private_address, "-p", "tcp", "--dport", "6443")
    await cloud_lab.lab.network.run("iptables", "-A", "FORWARD", *to_private, "-j", "DROP")
    assert not await pod_reaches(first.private_address, 6443)
    assert await pod_reaches("10.43.0.1", 443)
    assert not await pod_reaches(await cloud_lab.lab.network.gateway(1), 80)

    # The lab has neither add-on's image, but its API server can judge the manifests.
    addons = await cloud_lab.machine(first.id).run("cat", "/etc/fleetgraph/addons.yaml")
    await cluster.kubectl("create", "namespace", "local-path")
    judged = await cluster.kubectl("apply", "--dry-run=server", "--filename=-", stdin=addons)
    assert "daemonset.apps/flannel created" in judged
    assert "storageclass.storage.k8s.io/local-path created" in judged


async def test_a_dead_control_plane_node_leaves_etcd(cloud_lab):
    site = await LabSite.on_gcp(cloud_lab)
    cluster = Cluster(cloud_lab, site)
    members = [await cluster.found()]
    for name in ("second", "third"):
        members.append(await cluster.join(site, site.boot(name, NodeRole.CONTROL_PLANE)))
        await site.route(*members)

    cloud_lab.gcp.vanish(members[0].id)
    await eventually(lambda: not cloud_lab.machine(members[0].id).is_running)

    async def removed():
        try:
            await remove_etcd_member(kube, Distribution.KUBEADM, "first")
        except (CloudError, KubeError) as error:
            raise AssertionError(str(error)) from None
        return True

    policy = EgressPolicy(allow_only=(ip_network("127.0.0.0/8"),))
    async with KubeClient(await cloud_lab.reachable(cluster.access), policy) as kube:
        for _ in range(2):
            await eventually(removed, timeout=240, interval=1)

    pki = "/etc/kubernetes/pki/etcd"
    listing = await cluster.kubectl(
        *("exec", "--namespace=kube-system", "etcd-second", "--", "etcdctl", "member", "list"),
        *(f"--cacert={pki}/ca.crt", f"--cert={pki}/peer.crt", f"--key={pki}/peer.key"),
    )
    assert {line.split(", ")[2] for line in listing.splitlines()} == {"second", "third"}
    assert "etcdctl" not in await cluster.kubectl("get", "pods", "--all-namespaces")
    await cluster.join(site, site.boot("fourth", NodeRole.CONTROL_PLANE))
