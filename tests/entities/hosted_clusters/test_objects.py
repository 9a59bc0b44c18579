import subprocess
from datetime import timedelta

import pytest

from adapters.versions import read_versions
from entities.built_clusters.inputs import ClusterSpecIn
from entities.built_clusters.pki import ClusterPki, k3s_key_files
from entities.hosted_clusters import rules
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.objects import k3s
from entities.hosted_clusters.objects.workloads import DOCKER_HUB, mirrored, namespace_of
from entities.names import is_name
from entities.records.record import SYSTEM
from tests.support.lab.pod_hosting import guest_input

PKI = ClusterPki.generate()


def k3s_cluster(name="edge"):
    wanted = ClusterSpecIn.model_validate(guest_input(spec={"distribution": "k3s"})["spec"])
    return HostedCluster(
        account_name="team",
        display_name=name,
        created_by=SYSTEM,
        metadata={"name": name},
        cluster_dns_suffix=f"{name}.local",
        spec=rules.plan(read_versions(), "team", rules.with_defaults(read_versions(), wanted)),
    )


def k3s_template(cluster):
    return k3s.workload(cluster, PKI, "api.test", "192.0.2.1", 6443).controller["spec"]["template"]


@pytest.mark.parametrize(
    ("image", "registry", "url", "expected"),
    [
        ("a.test/etcd:1", "a.test", "https://m.test:5000/", "m.test:5000/etcd:1"),
        ("a.test/x/etcd:1", "*", "http://m.test/v2/cache", "m.test/cache/x/etcd:1"),
        ("rancher/k3s:1", DOCKER_HUB, "https://m.test/hub", "m.test/hub/rancher/k3s:1"),
        ("etcd:1.2", DOCKER_HUB, "https://m.test", "m.test/library/etcd:1.2"),
        ("localhost/etcd", DOCKER_HUB, "https://m.test", "localhost/etcd"),
        ("m.test/cache/etcd", "*", "https://m.test/cache", "m.test/cache/etcd"),
    ],
)
def test_an_image_is_named_as_its_mirror_has_it(image, registry, url, expected):
    assert mirrored(image, {registry: [url, "https://second.test"]}) == expected


def test_clusters_of_the_longest_name_get_valid_namespaces_of_their_own():
    first, second = (namespace_of(k3s_cluster("a" * 39 + "-" + "b" * 23)) for _ in range(2))
    assert (is_name(first), first != second) == (True, True)


def test_k3s_finds_our_keys_at_its_first_start_and_keeps_its_own_after(tmp_path):
    for name, text in k3s_key_files(PKI).items():
        (tmp_path / name.replace("/", "_")).write_text(text)
    command = k3s_template(k3s_cluster())["spec"]["initContainers"][0]["command"]
    assert command[4:6] == ["/etc/fleetgraph", "/data/k3s/server/tls"]
    command[4:6] = [tmp_path, tls := tmp_path / "tls"]

    subprocess.run(command, check=True)
    placed = {str(each.relative_to(tls)): each.read_text() for each in tls.rglob("*.*")}
    assert placed == k3s_key_files(PKI)

    (tls / "service.key").write_text("rotated")
    subprocess.run(command, check=True)
    assert (tls / "service.key").read_text() == "rotated"


def test_k3s_is_restarted_in_time_to_renew_its_certificates():
    cluster = k3s_cluster()

    def at_age(days):
        born = cluster.creation_time - timedelta(days=days)
        return k3s_template(cluster.model_copy(update={"creation_time": born}))

    assert at_age(0) == at_age(89)
    assert at_age(365 - 120) != at_age(364)


def test_k3s_keeps_its_node_password_on_its_volume():
    (server,) = k3s_template(k3s_cluster())["spec"]["containers"]
    mounts = {each["mountPath"]: each for each in server["volumeMounts"]}
    assert mounts["/etc/rancher"]["name"] == mounts["/data"]["name"]
    assert mounts["/etc/rancher"]["subPath"] not in ("", "k3s", "kubeconfig")
    assert not mounts["/etc/rancher"].get("readOnly")
