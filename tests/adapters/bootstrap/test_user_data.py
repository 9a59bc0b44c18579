import itertools
import json
import secrets
import shutil
import subprocess
import tomllib
from dataclasses import replace

import pytest

from adapters.bootstrap import MAX_USER_DATA_BYTES, NodeRole, user_data
from entities.built_clusters.distribution import Distribution
from entities.kubernetes.scheduling import Taint
from tests.support.lab.cloud_config import CloudConfig
from tests.support.lab.cloud_lab_nodes import node_boot
from tests.support.requirements import require

VARIANTS = [
    node_boot(
        provider=provider,
        distribution=distribution,
        role=role,
        gpu=gpu,
        remote=gpu and role == NodeRole.WORKER,
        labels={"tier": "web"},
        taints=[Taint(key="spot", effect="NoSchedule")],
        registry_mirrors={"registry.example.test": ["https://mirror.example.test"]},
    )
    for provider, distribution, role, gpu in itertools.product(
        ("aws", "gcp"), Distribution, NodeRole, (False, True)
    )
]
RESTORING = [replace(each, restores=True) for each in VARIANTS if each.role == NodeRole.FIRST]
CROWDED = node_boot(taints=[Taint(key=f"taint-{n}", effect="NoSchedule") for n in range(200)])
AWKWARD = "https://mirror.example.test/$(id)`id`'\"\\]#{{x}};POD_CIDR"
AWKWARD_TEXTS = ["a b", "a\nruncmd: []", "$(id)", "a,b=c", "../x", 'a"', "a\u2028b", "a\n"]


def files_of(**changes):
    return CloudConfig(user_data(node_boot(**changes))).files


def test_every_variant_fits_as_plain_text():
    for boot in VARIANTS:
        text = user_data(boot)
        assert len(text.encode()) <= MAX_USER_DATA_BYTES
        assert "gz+b64" not in text


def test_a_founder_that_restores_fits_and_leaves_the_add_ons_to_the_snapshot():
    for boot in RESTORING:
        files = CloudConfig(user_data(boot)).files
        assert "/etc/fleetgraph/receive.py" in files
        assert "/etc/fleetgraph/addons.yaml" not in files


def test_what_does_not_fit_is_compressed_and_then_refused():
    text = user_data(CROWDED)
    assert len(text.encode()) <= MAX_USER_DATA_BYTES
    assert "taint-199" in CloudConfig(text).files["/etc/fleetgraph/kubeadm.d/00-node.json"]
    taints = [Taint(key=secrets.token_hex(30), effect="NoSchedule") for _ in range(500)]
    with pytest.raises(ValueError, match="fewer taints or registry mirrors"):
        user_data(node_boot(taints=taints))


@pytest.mark.slow
def test_cloud_init_accepts_every_variant(tmp_path):
    require(shutil.which("cloud-init"), "Install the package cloud-init")
    # Some versions look for their cloud even here, so it gets no network.
    offline = ["unshare", "--net", "--map-current-user"]
    require(subprocess.run([*offline, "true"]).returncode == 0, "Allow user namespaces")
    for boot in [*VARIANTS, CROWDED, node_boot(registry_mirrors={"*": [AWKWARD]})]:
        path = tmp_path / "user-data"
        path.write_text(user_data(boot))
        command = [*offline, "cloud-init", "schema", "--config-file", path]
        checked = subprocess.run(command, capture_output=True, text=True)
        assert checked.returncode == 0, checked.stdout + checked.stderr


def test_shellcheck_accepts_every_script(tmp_path):
    require(shutil.which("shellcheck"), "Install the package shellcheck")
    scripts = {
        text
        for boot in (*VARIANTS, *RESTORING)
        for path, text in CloudConfig(user_data(boot)).files.items()
        if path.endswith(".sh")
    }
    for number, script in enumerate(scripts):
        (tmp_path / f"{number}.sh").write_text(script)
    checked = subprocess.run(["shellcheck", *tmp_path.iterdir()], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_a_mirror_stays_text():
    mirrors = {"*": [AWKWARD]}
    hosts = files_of(registry_mirrors=mirrors)["/etc/containerd/certs.d/_default/hosts.toml"]
    assert list(tomllib.loads(hosts)["host"]) == [AWKWARD]
    files = files_of(registry_mirrors=mirrors, distribution=Distribution.K3S)
    registries = json.loads(files["/etc/rancher/k3s/registries.yaml"])
    assert registries == {"mirrors": {"*": {"endpoint": [AWKWARD]}}}


@pytest.mark.parametrize("text", AWKWARD_TEXTS)
def test_text_that_would_be_more_than_text_is_refused(text):
    names = ("cluster_id", "node_name", "region", "endpoint", "dns_domain", "pod_cidr", "version")
    for changes in [
        *({name: text} for name in names),
        {"labels": {text: "a"}},
        {"labels": {"a": text}},
        {"taints": [Taint(key="a", value=text, effect="NoSchedule")]},
        {"registry_mirrors": {text: []}},
        {"registry_mirrors": {"registry.example.test": [text]}},
    ]:
        with pytest.raises(ValueError, match=r"\w"):
            node_boot(**changes)


def test_labels_that_a_kubelet_may_not_set_are_left_out():
    allowed = {"tier": "on", "topology.kubernetes.io/zone": "b", "node.kubernetes.io/size": "1.10"}
    reserved = {"node-role.kubernetes.io/web": "", "kubernetes.io/role": "a", "x.k8s.io/y": "a"}
    files = files_of(distribution=Distribution.K3S, labels=reserved | allowed)
    config = json.loads(files["/etc/rancher/k3s/config.yaml"])
    assert config["node-label"] == [f"{key}={value}" for key, value in allowed.items()]
