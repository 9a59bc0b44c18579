import json
from ipaddress import ip_network

import pytest
import yaml

from adapters.bootstrap.certificates import serving_validity
from adapters.bootstrap.kubeadm_upgrade import update_addons
from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.versions import read_versions
from entities.clusters.kubeconfig import ClusterAccess, parse_kubeconfig
from entities.egress import EgressPolicy
from services.managed_clusters.upgrades import configure_kubeadm

pytestmark = pytest.mark.slow

SYSTEM = "--namespace=kube-system"


@pytest.fixture
async def kube(control_plane):
    policy = EgressPolicy(allow_only=(ip_network("127.0.0.0/8"),))
    async with KubeClient(parse_kubeconfig(control_plane.kubeconfig, None), policy) as client:
        yield client
    for kind, name in (("cm", "kubeadm-config"), ("deploy", "coredns"), ("ds", "kube-proxy")):
        await control_plane.kubectl("delete", kind, name, SYSTEM, "--ignore-not-found")


def workload(kind, name, *images):
    labels = {"app": name}
    containers = [
        {"name": f"c{n}", "image": image, "args": ["own"]} for n, image in enumerate(images)
    ]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "kube-system"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }


async def test_kubeadms_settings_follow_the_release_and_keep_the_rest(kube, control_plane):
    own = {"networking": {"dnsDomain": "x.test"}, "etcd": {"local": {"imageTag": "3.10"}}}
    text = json.dumps(own | {"kubernetesVersion": "v1.34.3", "featureGates": {"Own": False}})
    await control_plane.kubectl(
        "create", "cm", "kubeadm-config", SYSTEM, f"--from-literal=ClusterConfiguration={text}"
    )

    for release, gates in (("v1.35.9", {"ControlPlaneKubeletLocalMode": True}), ("v1.36.5", {})):
        await configure_kubeadm(kube, read_versions(), release)
        stored = await control_plane.get_json("cm", "kubeadm-config", SYSTEM)
        expected = own | {"kubernetesVersion": release, "featureGates": {"Own": False} | gates}
        assert yaml.safe_load(stored["data"]["ClusterConfiguration"]) == expected
    asked = ("auth", "can-i", "get", "nodes", "--subresource=proxy")
    assert "yes" in await control_plane.kubectl(*asked, "--as=kube-apiserver-kubelet-client")


async def test_add_ons_only_get_newer_tags(kube, control_plane):
    pinned = f"registry.test/coredns:v1.9.0@sha256:{'0' * 64}"
    dns = ("registry.test:5000/coredns:v1.9.0", "registry.test/coredns:v1.99.0", pinned)
    await control_plane.apply(
        workload("DaemonSet", "kube-proxy", "registry.test/kube-proxy:v1.33.4", "other:v1.0"),
        workload("Deployment", "coredns", *dns),
    )

    await update_addons(kube, "v1.34.3", "v1.12.1")

    async def images(name):
        pod = (await control_plane.get_json(name, SYSTEM))["spec"]["template"]["spec"]
        assert all(each["args"] == ["own"] for each in pod["containers"])
        return [each["image"] for each in pod["containers"]]

    assert await images("ds/kube-proxy") == ["registry.test/kube-proxy:v1.34.3", "other:v1.0"]
    assert await images("deploy/coredns") == ["registry.test:5000/coredns:v1.12.1", *dns[1:]]


async def test_a_machines_address_is_dialled_only_if_the_egress_policy_allows():
    with pytest.raises(KubeError) as raised:
        await serving_validity(
            ClusterAccess(server="https://localhost"), EgressPolicy(), "127.0.0.1"
        )
    assert raised.value.failure is Failure.EGRESS
