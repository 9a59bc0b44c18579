"""Takes a control-plane node out of etcd, with nothing but the Kubernetes API."""

import asyncio
import re
from contextlib import suppress
from hashlib import sha256

from adapters.kubernetes.client import KubeClient, segment
from adapters.kubernetes.failures import Failure, tolerating
from entities.base import Document, value_at
from entities.built_clusters.distribution import Distribution
from entities.clouds.cloud import CloudError, CloudFailure
from entities.kubernetes.conditions import is_ready

_PODS = "/api/v1/namespaces/kube-system/pods"
_LABEL = "fleetgraph.io/etcd-removal"
_PKI = "/etc/kubernetes/pki/etcd"
_MEMBER = re.compile(r"^([0-9a-f]+), (?:un)?started, ([^,]*),", re.MULTILINE)
_WAIT_SECONDS = 20


async def remove_etcd_member(kube: KubeClient, distribution: Distribution, node_name: str) -> None:
    """Repeatable. Raises `KubeError`, or `CloudError` with `PENDING`, until the member is gone.

    Call it while no other control-plane node is joining: a member that never started has no name,
    so it is taken to be this node's.
    """
    if distribution == Distribution.K3S:
        # k3s removes the member of a deleted Node.
        await _delete(kube, f"/api/v1/nodes/{segment(node_name)}")
        return
    etcd = await _surviving_etcd(kube, node_name)
    listing = await _etcdctl(kube, etcd, node_name, "member", "list")
    members = _MEMBER.findall(listing)
    for member, name in members:
        if name in (node_name, ""):
            await _etcdctl(kube, etcd, node_name, "member", "remove", member)
    await _delete_pods(kube, node_name)
    if not members:
        raise CloudError(CloudFailure.PENDING, "etcd's list of members could not be read yet")


async def _surviving_etcd(kube: KubeClient, node_name: str) -> Document:
    pods = await kube.get(_PODS, {"labelSelector": "component=etcd,tier=control-plane"})
    for pod in pods.get("items") or []:
        if is_ready(pod) and value_at(pod, "spec.nodeName") != node_name:
            return dict(pod["spec"])
    raise CloudError(
        CloudFailure.PENDING, f"no other etcd member is ready, so {node_name} cannot leave etcd yet"
    )


async def _etcdctl(kube: KubeClient, etcd: Document, node_name: str, *words: str) -> str:
    """The command's output. Its pod stays, so that a later call can go on from here."""
    name = f"fleetgraph-etcdctl-{_digest(node_name, etcd['nodeName'], *words)}"
    with tolerating(Failure.CONFLICT):
        await kube.create(_PODS, _pod(name, etcd, node_name, words))
    phase = None
    with suppress(TimeoutError):
        async with asyncio.timeout(_WAIT_SECONDS):
            while phase not in ("Succeeded", "Failed"):
                await asyncio.sleep(0.5)
                phase = value_at(await kube.get(f"{_PODS}/{name}"), "status.phase")
    if phase == "Succeeded":
        return await kube.text(f"{_PODS}/{name}/log")
    state = f"the pod kube-system/{name} has not finished"
    if phase == "Failed":
        try:
            state = (await kube.text(f"{_PODS}/{name}/log", {"tailLines": 1})).strip()[:300]
        finally:
            await _delete_pods(kube, node_name)
    raise CloudError(CloudFailure.PENDING, f"{node_name} has not left etcd yet: {state}")


def _pod(name: str, etcd: Document, node_name: str, words: tuple[str, ...]) -> Document:
    # The image has no shell, so each command is a pod of its own.
    container = {
        "name": "etcdctl",
        "image": etcd["containers"][0]["image"],
        "command": [
            "etcdctl",
            "--endpoints=https://127.0.0.1:2379",
            f"--cacert={_PKI}/ca.crt",
            f"--cert={_PKI}/healthcheck-client.crt",
            f"--key={_PKI}/healthcheck-client.key",
            *words,
        ],
        "volumeMounts": [{"name": "pki", "mountPath": _PKI, "readOnly": True}],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {_LABEL: _digest(node_name)}},
        "spec": {
            "nodeName": etcd["nodeName"],
            "hostNetwork": True,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": 120,
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": [{"name": "pki", "hostPath": {"path": _PKI, "type": "Directory"}}],
        },
    }


async def _delete_pods(kube: KubeClient, node_name: str) -> None:
    pods = await kube.get(_PODS, {"labelSelector": f"{_LABEL}={_digest(node_name)}"})
    for pod in pods.get("items") or []:
        await _delete(kube, f"{_PODS}/{segment(pod['metadata']['name'])}")


async def _delete(kube: KubeClient, path: str) -> None:
    await kube.delete_if_present(path, {"gracePeriodSeconds": 0})


def _digest(*words: str) -> str:
    return sha256(" ".join(words).encode()).hexdigest()[:16]
