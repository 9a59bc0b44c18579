"""A pod to port-forward through, for an etcd that runs outside any pod, as that of k3s does.

A port-forward to a pod in its node's network reaches the node's loopback address. So the pod runs
only the pause program, whose image every node has.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from adapters.etcd.answers import EtcdError
from adapters.kubernetes import KubeClient, KubeError, segment
from entities.base import Document, objects_at, value_at
from entities.timing import TIMING

NAMESPACE = "kube-system"
_PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
_LABEL = "fleetgraph.io/etcd-relay"
_PAUSE = re.compile(r"[^@]*[/-]pause:[^@]+")
_K3S_PAUSE = "rancher/mirrored-pause:3.6"
"""For a node that has too many images to list them all."""
_AT_ONCE = {"gracePeriodSeconds": 0}
_DELETION_SECONDS = 5


@asynccontextmanager
async def relay_pod(kube: KubeClient, node_name: str) -> AsyncIterator[str]:
    """Its name, once it runs. One that a crash leaves ends by itself, and the next removes it."""
    async for ended in kube.items(_PODS, {"labelSelector": _LABEL}):
        if value_at(ended, "status.phase") in ("Failed", "Succeeded"):
            await kube.delete_if_present(f"{_PODS}/{segment(ended['metadata']['name'])}", _AT_ONCE)
    node = await kube.get(f"/api/v1/nodes/{segment(node_name)}")
    name = (await kube.create(_PODS, _pod(node)))["metadata"]["name"]
    path = f"{_PODS}/{segment(name)}"
    try:
        await _until_running(kube, path, node_name)
        yield name
    finally:
        with suppress(KubeError, TimeoutError):
            async with asyncio.timeout(_DELETION_SECONDS):
                await kube.delete_if_present(path, _AT_ONCE)


async def _until_running(kube: KubeClient, path: str, node_name: str) -> None:
    try:
        async with asyncio.timeout(TIMING.etcd_relay_start):
            while value_at(await kube.get(path), "status.phase") != "Running":  # noqa: ASYNC110
                await asyncio.sleep(0.25)
    except TimeoutError:
        raise EtcdError(f"The pod that leads to etcd did not start on {node_name}.") from None


def _pod(node: Document) -> Document:
    images = (
        name for each in objects_at(node, "status.images") for name in each.get("names") or ()
    )
    container = {
        "name": "pause",
        "image": next(filter(_PAUSE.fullmatch, images), _K3S_PAUSE),
        "imagePullPolicy": "IfNotPresent",
        "securityContext": {
            "runAsUser": 65535,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "fleetgraph-etcd-relay-", "labels": {_LABEL: "true"}},
        "spec": {
            "nodeName": node["metadata"]["name"],
            "hostNetwork": True,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": int(TIMING.backup_timeout),
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
        },
    }
