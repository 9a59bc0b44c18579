"""The add-ons of a kubeadm cluster, as a real API server judges them."""

import json

import pytest
import yaml

from adapters.bootstrap import user_data
from tests.support.lab.cloud_config import CloudConfig
from tests.support.lab.cloud_lab_nodes import node_boot

ADDONS = CloudConfig(user_data(node_boot())).files["/etc/fleetgraph/addons.yaml"]


def addon(kind, name):
    found = yaml.safe_load_all(ADDONS)
    return next(each for each in found if (each["kind"], each["metadata"]["name"]) == (kind, name))


def test_flannel_sends_packets_that_fit_between_clouds():
    config = json.loads(addon("ConfigMap", "flannel")["data"]["net-conf.json"])
    assert config["Backend"]["MTU"] == 1460


def test_local_path_is_a_release_that_confines_paths_and_helper_pods():
    (container,) = addon("Deployment", "local-path")["spec"]["template"]["spec"]["containers"]
    release = container["image"].rpartition(":v")[2]
    assert tuple(map(int, release.split("."))) >= (0, 0, 37)


@pytest.mark.slow
async def test_local_path_may_write_pods_only_in_a_namespace_of_its_own(control_plane):
    provisioner = addon("Deployment", "local-path")
    home, pod = provisioner["metadata"]["namespace"], provisioner["spec"]["template"]["spec"]
    user = f"system:serviceaccount:{home}:{pod['serviceAccountName']}"
    manifests = ADDONS[ADDONS.index("---", ADDONS.index("kind: DaemonSet")) :]

    async def may(verb, resource, namespace=""):
        asked = {"verb": verb, "resource": resource, "namespace": namespace}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": asked},
        }
        create = ("create", "--filename=-", "--output=json")
        answer = await control_plane.kubectl(*create, stdin=json.dumps(review))
        return json.loads(answer)["status"]["allowed"]

    await control_plane.kubectl("apply", "--filename=-", stdin=manifests)
    try:
        for verb in ("create", "delete"):
            assert await may(verb, "persistentvolumes")
            assert await may(verb, "pods", home)
            assert not await may(verb, "pods", "default")
            assert not await may(verb, "pods", "kube-system")
        assert await may("get", "pods", home)
        assert {"name": "POD_NAMESPACE", "value": home} in pod["containers"][0]["env"]
    finally:
        await control_plane.kubectl("delete", "--wait=false", "--filename=-", stdin=manifests)
