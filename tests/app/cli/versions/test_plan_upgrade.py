"""Plans for an attached cluster, against a real API server that still serves a removed API."""

import json

import pytest

from adapters.toolchain import HELM, locate
from entities.clusters.cluster import CLUSTERS
from entities.mirror.rights import read_only_rules
from tests.support.api.operations import create_cluster, kubeconfig_for
from tests.support.components.charts import build_chart
from tests.support.components.control_plane import ControlPlane
from tests.support.lab.processes import run
from tests.support.pods import client_for

pytestmark = pytest.mark.slow

BETA = "networking.k8s.io/v1beta1"
RANGE = f"""apiVersion: {BETA}
kind: ServiceCIDR
metadata: {{name: more}}
spec: {{cidrs: [10.97.0.0/24]}}
"""
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


@pytest.fixture(scope="module")
async def plane(tmp_path_factory):
    directory, flags = tmp_path_factory.mktemp("plan"), [f"--runtime-config={BETA}=true"]
    async with ControlPlane(directory, controllers=False, flags=flags) as running:
        (chart := directory / "net.tgz").write_bytes(build_chart("net", "1.0.0", {"r.yaml": RANGE}))
        kubeconfig = f"--kubeconfig={running.kubeconfig_path}"
        await run(
            await locate(HELM), "install", "net", chart, kubeconfig, env={"HOME": str(directory)}
        )
        async with client_for(running.kubeconfig) as kube:
            await add_nodes_and_volumes(kube)
            await add_budgets(kube)
            labels = {"owner": "helm", "status": "deployed", "name": "damaged"}
            secret = {"metadata": {"name": "damaged", "labels": labels}}
            await kube.create("/api/v1/namespaces/default/secrets", secret)
        yield running


async def add_nodes_and_volumes(kube):
    for name, version in (("old", "v1.33.4"), ("current", "v1.34.3"), ("ahead", "v1.35.0")):
        labels = {"kubernetes.io/hostname": name, "zone": "a"}
        status = {"nodeInfo": {"kubeletVersion": version}}
        await kube.create(
            "/api/v1/nodes", {"metadata": {"name": name, "labels": labels}, "status": status}
        )
    for name, source, key, value in (
        ("local", {"local": {"path": "/data"}}, "kubernetes.io/hostname", "current"),
        ("network", {"csi": {"driver": "disk.test", "volumeHandle": "1"}}, "zone", "a"),
    ):
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
        spec = source | {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "claimRef": {"namespace": "default", "name": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        }
        await kube.create("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": spec})


async def add_budgets(kube):
    for name, app, expected, allowed in (
        ("strict", "db", 1, 0),
        ("unused", "none", 0, 0),
        ("roomy", "cache", 2, 1),
        ("web", "web", 2, 1),
        ("web-again", "web", 2, 1),
    ):
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
        await kube.create(BUDGETS, {"metadata": {"name": name}, "spec": spec})
        status = {
            "expectedPods": expected,
            "currentHealthy": expected,
            "disruptionsAllowed": allowed,
        }
        await kube.patch(f"{BUDGETS}/{name}/status", {"status": status})
    default = "/api/v1/namespaces/default"
    await kube.create(f"{default}/serviceaccounts", {"metadata": {"name": "default"}})
    spec = {"containers": [{"name": "main", "image": "none.invalid/none"}]}
    await kube.create(
        f"{default}/pods", {"metadata": {"name": "web", "labels": {"app": "web"}}, "spec": spec}
    )
    await kube.patch(f"{default}/pods/web/status", {"status": {"phase": "Running"}})


async def attached(api, backend, kubeconfig):
    await create_cluster(api, "prod", kubeconfig=kubeconfig)
    await backend.store.records(CLUSTERS, api.account).set({}, {"kubernetesVersion": "v1.34.3"})


async def plan_of(cli, *arguments):
    ending = await cli("cluster", "plan-upgrade", "prod", "-o", "json", *arguments)
    return ending.code, json.loads(ending.out)


async def test_every_obstacle_is_named(cli, api, backend, plane):
    await attached(api, backend, plane.kubeconfig)

    code, plan = await plan_of(cli, "--to", "1.37")

    assert code == 6
    assert "Go to 1.35, then 1.36, then 1.37" in plan["refusal"]
    removed = {"apiVersion": BETA, "removedIn": "1.37", "replacement": "networking.k8s.io/v1"}
    assert plan["removedApis"] == [
        removed | {"resource": "servicecidrs", "release": None, "objectName": None},
        removed | {"resource": "ServiceCIDR", "release": "default/net", "objectName": "more"},
    ]
    assert [each["nodeName"] for each in plan["versionSkew"]] == ["ahead", "old"]
    assert [each["name"] for each in plan["blockingBudgets"]] == ["strict", "web", "web-again"]
    assert plan["localVolumes"] == [
        {"name": "local", "claim": "default/local", "machineName": "current"}
    ]
    assert plan["unchecked"] == [
        {"part": "RELEASE_MANIFESTS", "reason": "Helm's records of default/damaged cannot be read."}
    ]
    printed = await cli("cluster", "plan-upgrade", "prod", "--to", "1.37")
    assert printed.lines[0] == "cluster/prod: v1.34.3 to 1.37. Something is in the way."
    assert [
        BETA,
        "ServiceCIDR",
        "1.37",
        "networking.k8s.io/v1",
        "default/net",
        "more",
    ] in printed.rows


async def test_the_next_series_is_the_default_and_later_removals_do_not_count(
    cli, api, backend, plane
):
    await attached(api, backend, plane.kubeconfig)
    _, plan = await plan_of(cli)
    assert (plan["toVersion"], plan["refusal"], plan["removedApis"]) == ("1.35", None, [])
    assert [each["nodeName"] for each in plan["versionSkew"]] == ["ahead"]
    assert any("cgroup v1" in each for each in plan["notes"])


async def test_what_a_read_only_attachment_may_not_read_is_said(cli, api, backend, plane):
    limited = await plane.kubeconfig_for("reader", read_only_rules(with_secrets=False))
    await attached(api, backend, limited)
    _, plan = await plan_of(cli)
    assert {
        each["part"]: each["reason"].partition("may not ")[2] for each in plan["unchecked"]
    } == {
        "REQUESTED_APIS": "get the URL /metrics.",
        "RELEASE_MANIFESTS": "list Secrets.",
        "DISRUPTION_BUDGETS": "list PodDisruptionBudgets and pods.",
    }
    assert plan["localVolumes"]


async def test_a_cluster_that_is_offline_does_not_pass_for_one_without_obstacles(cli, api, backend):
    # Nothing listens on port 1.
    await attached(api, backend, kubeconfig_for("https://127.0.0.1:1"))
    code, plan = await plan_of(cli)
    assert (code, plan["hasObstacles"], len(plan["unchecked"])) == (7, False, 5)
