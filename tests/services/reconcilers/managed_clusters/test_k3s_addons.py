"""New k3s clusters have no Traefik, and a cluster of 0.1.0 keeps it on every server."""

import json
from base64 import b64decode

import pytest

from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.built_clusters.pki import ClusterPki
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.hosted_clusters.objects import k3s
from tests.entities.hosted_clusters.test_objects import k3s_cluster
from tests.support.api.managed_clusters import CREATE, UPDATE, change, managed_input
from tests.support.lab.cloud_config import CloudConfig

HA = {"availabilityMode": "HA"}


def hosted_config(cluster):
    workload = k3s.workload(cluster, ClusterPki.generate(), "api.test", "192.0.2.1", 6443)
    return json.loads(b64decode(workload.secret["data"]["config.yaml"]))


@pytest.mark.slow
@pytest.mark.parametrize("disabled", [["traefik"], None], ids=["new", "stored by 0.1.0"])
async def test_all_servers_of_a_cluster_agree(simulated_fleet, disabled):
    api, cloud = simulated_fleet.api, simulated_fleet.gcp
    await api.call(CREATE, c=managed_input(spec=HA, paused=True))
    if disabled is None:
        clusters = simulated_fleet.backend.store.collection(MANAGED_CLUSTERS)
        await clusters.update_many({}, {"$unset": {"disabledAddons": ""}})
    await api.call(UPDATE, c=change(spec=HA, paused=False))

    await simulated_fleet.until(lambda: len(cloud.instances()) > 1)

    files = [CloudConfig(each.user_data).files for each in cloud.instances()]
    configs = [json.loads(each["/etc/rancher/k3s/config.yaml"]) for each in files]
    assert {"cluster-init" in each for each in configs} == {True, False}
    assert [each.get("disable") for each in configs] == [disabled] * len(configs)


def test_a_hosted_cluster_of_0_1_0_keeps_traefik():
    stored = k3s_cluster().document()
    stored.pop("disabledAddons", None)
    assert "disable" not in hosted_config(HOSTED_CLUSTERS.model.model_validate(stored))
