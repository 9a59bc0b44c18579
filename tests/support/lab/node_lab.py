"""Real nodes that run real pods, without a container engine or a virtual machine.

A `NodeLab` owns a private network, the images and the clean-up, and boots blank `Machine`s.
`KubeadmCluster` makes a cluster of them, and `CloudLab` boots them for the simulated clouds.
Nothing in the lab has a route to anything outside it.
"""

import pytest

from tests.support.lab.cloud_lab import cloud_lab
from tests.support.lab.kubeadm_cluster import KubeadmCluster
from tests.support.lab.lifetime import NodeLab, require_node_lab

__all__ = ["NodeLab", "cloud_lab", "lab_cluster", "node_lab", "require_node_lab"]


@pytest.fixture(scope="session")
async def node_lab(tmp_path_factory):
    async with NodeLab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="session")
async def lab_cluster(node_lab):
    """One Ready, untainted node, shared by all tests. Whoever adds a worker removes it."""
    return await KubeadmCluster.start(node_lab)
