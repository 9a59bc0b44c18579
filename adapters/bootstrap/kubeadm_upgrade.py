"""What `kubeadm upgrade` would change in a cluster's objects."""

import re
from collections.abc import Collection, Iterable

import yaml

from adapters.bootstrap.package_files import packaged
from adapters.kubernetes.client import KubeClient
from adapters.kubernetes.failures import Failure, KubeError, tolerating
from entities.base import Document, objects_at, text_at, value_at
from entities.errors import BadInput
from entities.kubernetes.conditions import is_ready
from entities.yaml.text import read_yaml

COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
SYSTEM_PODS = "/api/v1/namespaces/kube-system/pods"
_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
_SYSTEM_APPS = "/apis/apps/v1/namespaces/kube-system"
_RBAC = "rbac.authorization.k8s.io"
# From 1.37 the API server's certificate has no group, and logs and exec depend on this.
_KUBELET_CLIENT = {
    "apiVersion": f"{_RBAC}/v1",
    "kind": "ClusterRoleBinding",
    "metadata": {"name": "kubeadm:apiserver-kubelet-client"},
    "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
    "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": "kube-apiserver-kubelet-client"}],
}
_TAGGED = re.compile(r"(?P<repository>[^@]+):(?P<tag>v?\d+\.\d+[\w.-]*)", re.ASCII)


async def configure(
    kube: KubeClient, release: str, gates: Collection[str], known_gates: Collection[str]
) -> None:
    """A joining control plane takes its images from the cluster's settings, not from its kubeadm.

    Of the `known_gates`, only `gates` stay. Any others are somebody's own.
    """
    with tolerating(Failure.CONFLICT):
        await kube.create(f"/apis/{_RBAC}/v1/clusterrolebindings", _KUBELET_CLIENT)
    stored = await kube.get(_CONFIG)
    settings = _settings_in(stored)
    present = settings.get("featureGates") or {}
    own = {name: is_on for name, is_on in present.items() if name not in known_gates}
    wanted = {"kubernetesVersion": release, "featureGates": own | dict.fromkeys(gates, True)}
    if (settings.get("kubernetesVersion"), present) != tuple(wanted.values()):
        text = yaml.safe_dump(settings | wanted)
        await kube.patch(_CONFIG, _at_version(stored) | {"data": {"ClusterConfiguration": text}})


async def unready_components(kube: KubeClient, node_names: Iterable[str]) -> list[str]:
    """The static pods of these nodes that are missing or not ready."""
    pods = kube.items(SYSTEM_PODS, {"labelSelector": "tier=control-plane"})
    ready = {pod["metadata"]["name"] async for pod in pods if is_ready(pod)}
    expected = (f"{component}-{node}" for node in node_names for component in COMPONENTS)
    return [name for name in expected if name not in ready]


async def update_addons(kube: KubeClient, release: str, dns_tag: str | None) -> list[str]:
    """Returns the DaemonSets that are still rolling out.

    Only tags change, and only upwards. So an add-on that was edited keeps its edits and its
    registry, and one that was removed or pinned by digest is left alone.
    """
    wanted = {f"{_SYSTEM_APPS}/daemonsets/kube-proxy": {"kube-proxy": release}}
    if dns_tag:
        wanted[f"{_SYSTEM_APPS}/deployments/coredns"] = {"coredns": dns_tag}
    rolling = []
    for path, tags in (wanted | _own_addons()).items():
        if (workload := await kube.find(path)) is None:
            continue
        if spec := _with_tags(workload, tags):
            change = _at_version(workload) | {"spec": {"template": {"spec": spec}}}
            workload = await kube.patch(path, change)
        # A Deployment keeps its old pods until new ones are ready, and may have no node to run on.
        if workload["kind"] == "DaemonSet" and not await _has_rolled_out(kube, workload):
            rolling.append(workload["metadata"]["name"])
    return rolling


def _settings_in(config_map: Document) -> Document:
    try:
        settings = read_yaml(text_at(config_map, "data.ClusterConfiguration"))
    except BadInput:
        settings = None
    if not (isinstance(settings, dict) and isinstance(settings.get("featureGates") or {}, dict)):
        raise KubeError(
            Failure.INVALID,
            "the ConfigMap kube-system/kubeadm-config has no valid ClusterConfiguration; repair it",
        )
    return settings


def _at_version(stored: Document) -> Document:
    return {"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]}}


def _own_addons() -> dict[str, dict[str, str]]:
    """By each workload's path, the tag of each of its images by the image's last name."""
    found = {}
    for name in ("flannel.yaml", "local-path.yaml"):
        for each in yaml.safe_load_all(packaged(name)):
            if each["kind"] in ("DaemonSet", "Deployment"):
                pod, place = each["spec"]["template"]["spec"], each["metadata"]
                images = (
                    it["image"] for it in (*pod.get("initContainers", ()), *pod["containers"])
                )
                path = f"{place['namespace']}/{each['kind'].lower()}s/{place['name']}"
                found[f"/apis/apps/v1/namespaces/{path}"] = dict(
                    image.rpartition("/")[2].split(":") for image in images
                )
    return found


def _with_tags(workload: Document, tags: dict[str, str]) -> Document:
    """The lists of containers that change."""
    changed = {}
    for key in ("initContainers", "containers"):
        present = objects_at(workload, f"spec.template.spec.{key}")
        wanted = [each | {"image": _raised(each["image"], tags)} for each in present]
        if wanted != present:
            changed[key] = wanted
    return changed


def _raised(image: str, tags: dict[str, str]) -> str:
    found = _TAGGED.fullmatch(image)
    tag = found and tags.get(found["repository"].rpartition("/")[2])
    if found and tag and _numbers(tag) > _numbers(found["tag"]):
        return f"{found['repository']}:{tag}"
    return image


def _numbers(tag: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", tag)]


async def _has_rolled_out(kube: KubeClient, daemon_set: Document) -> bool:
    """Kubernetes counts a node that is not ready against `maxUnavailable`, which stops the rollout.
    The pools' new machines start with the new image all the same."""
    status = daemon_set.get("status") or {}
    if status.get("observedGeneration", 0) < daemon_set["metadata"]["generation"]:
        return False
    if value_at(daemon_set, "spec.updateStrategy.type") == "OnDelete":
        return True
    desired = status.get("desiredNumberScheduled", 0)
    unavailable = desired - status.get("numberAvailable", 0)
    if not unavailable:
        return bool(status.get("updatedNumberScheduled", 0) >= desired)
    return bool(unavailable <= sum([not is_ready(it) async for it in kube.items("/api/v1/nodes")]))
