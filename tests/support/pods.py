"""Reports on pods as a kubelet would, for control planes that have no nodes."""

from adapters.kubernetes import KubeClient
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from tests.support.waiting import eventually

NO_NODE = {"nodeSelector": {"node": "none"}}
"""Keeps a pod off the Nodes that other tests write by hand, where it could never be deleted."""


def client_for(kubeconfig):
    return KubeClient(parse_kubeconfig(kubeconfig, None), EgressPolicy(allow_loopback=True))


async def pods_in(kube, namespace):
    return (await kube.get(f"/api/v1/namespaces/{namespace}/pods"))["items"]


async def only_pod(kube, namespace):
    (pod,) = await eventually(lambda: pods_in(kube, namespace))
    return pod


def waiting(reason, message):
    return {"waiting": {"reason": reason, "message": message}}


async def set_pod_status(kube, pod, phase, state, **container):
    statuses = [
        {"name": each["name"], "image": each["image"], "state": state, **container}
        for each in pod["spec"]["containers"]
    ]
    path = "/api/v1/namespaces/{namespace}/pods/{name}/status".format(**pod["metadata"])
    await kube.patch(path, {"status": {"phase": phase, "containerStatuses": statuses}})


async def finish_pod(kube, pod, code, reason="Error", message=""):
    ended = {"exitCode": code, "reason": reason if code else "Completed", "message": message}
    await set_pod_status(kube, pod, "Failed" if code else "Succeeded", {"terminated": ended})
