from ipaddress import ip_network

import pytest

from adapters.bootstrap import remove_etcd_member
from adapters.kubernetes.client import KubeClient
from entities.built_clusters.distribution import Distribution
from entities.clouds.cloud import CloudError, CloudFailure
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy

pytestmark = pytest.mark.slow


@pytest.fixture
async def kube(control_plane):
    policy = EgressPolicy(allow_only=(ip_network("127.0.0.0/8"),))
    async with KubeClient(parse_kubeconfig(control_plane.kubeconfig, None), policy) as client:
        yield client


async def test_k3s_is_told_by_the_deletion_of_the_node(kube, control_plane):
    await control_plane.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "dead"}})
    for _ in range(2):
        await remove_etcd_member(kube, Distribution.K3S, "dead")
    assert await control_plane.kubectl("get", "node", "dead", "--ignore-not-found") == ""


async def test_kubeadm_waits_for_a_surviving_member(kube):
    with pytest.raises(CloudError, match="no other etcd member is ready") as raised:
        await remove_etcd_member(kube, Distribution.KUBEADM, "dead")
    assert raised.value.failure is CloudFailure.PENDING
