"""The chart on a real API server, whose controllers make the pods. No node runs them."""

import secrets

import pytest

from tests.support.components.deployment import CHART, IMAGE, helm
from tests.support.lab.processes import CommandFailed
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

EVERY_OPTION = {
    "image": f"{IMAGE}.1",
    "imagePullPolicy": "Always",
    "imagePullSecrets": ["123"],
    "settings": {"FLEETGRAPH_OIDC_ISSUERS": "/etc/issuers/issuers.yaml"},
    "secretSettings": {"HTTPS_PROXY": {"name": "proxy", "key": "url"}},
    "volumes": [{"name": "issuers", "configMap": {"name": "issuers"}}],
    "volumeMounts": [{"name": "issuers", "mountPath": "/etc/issuers"}],
    "api": {"tlsSecret": "true", "resources": {"limits": {"memory": "1Gi"}}},
    "service": {"annotations": {"example.com/note": "1"}},
    "ingress": {
        "enabled": True,
        "host": "fleet.example.com",
        "className": "public",
        "tlsSecret": "public",
        "annotations": {"example.com/note": "a: b"},
    },
    "runAsUser": None,
    "runAsGroup": None,
    "fsGroup": None,
    "spreadOver": ["kubernetes.io/hostname", "topology.kubernetes.io/zone"],
    "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {}},
    "podLabels": {"on": "true"},
    "podAnnotations": {"example.com/note": "010"},
}


@pytest.fixture
async def namespace(control_plane):
    """The flag that selects it."""
    name = f"chart-{secrets.token_hex(4)}"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": name, "labels": labels}
    await control_plane.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    yield f"--namespace={name}"
    await control_plane.kubectl("delete", "namespace", name, "--wait=false")


async def test_its_pods_are_admitted_as_restricted_after_an_install_and_an_upgrade(
    control_plane, namespace, tmp_path
):
    async def deploy(verb, **values):
        where = f"--kubeconfig={control_plane.kubeconfig_path}", namespace
        # Other tests' nodes must not get these pods.
        unscheduled = {"nodeSelector": {"example.com/absent": "true"}}
        return await helm(tmp_path, verb, "fleetgraph", CHART, *where, **unscheduled, **values)

    async def roles(image, selector):
        labels = ",".join(f"{name}={value}" for name, value in selector.items())
        pods = await control_plane.get_json("pods", namespace, f"--selector={labels}")
        containers = [each["spec"]["containers"][0] for each in pods["items"]]
        return sorted(each["args"][1] for each in containers if each["image"] == image)

    async def has_pods(image, expected):
        return await roles(image, {"app.kubernetes.io/name": "fleetgraph"}) == expected

    api, worker = "--role=api", "--role=worker"
    assert "port-forward service/fleetgraph 8000:80\n" in await deploy("install")
    await eventually(lambda: has_pods(IMAGE, [api, api, worker, worker]))
    with pytest.raises(CommandFailed, match='violates PodSecurity "restricted'):
        await control_plane.kubectl("run", "plain", f"--image={IMAGE}", namespace)

    service = await control_plane.get_json("service/fleetgraph", namespace)
    assert await roles(IMAGE, service["spec"]["selector"]) == [api, api]
    for name, role in {"fleetgraph": api, "fleetgraph-worker": worker}.items():
        budget = await control_plane.get_json(f"poddisruptionbudget/{name}", namespace)
        assert await roles(IMAGE, budget["spec"]["selector"]["matchLabels"]) == [role, role]

    assert "The dashboard is at https://fleet.example.com" in await deploy(
        "upgrade", **EVERY_OPTION
    )
    # The rollout gets no further, as its first pods never turn ready.
    await eventually(lambda: has_pods(EVERY_OPTION["image"], [api, worker]))
    ingress = await control_plane.get_json("ingress/fleetgraph", namespace)
    (path,) = ingress["spec"]["rules"][0]["http"]["paths"]
    port = {"name": service["spec"]["ports"][0]["name"]}
    assert path["backend"]["service"] == {"name": "fleetgraph", "port": port}
