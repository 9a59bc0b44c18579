"""Reads a control-plane machine's certificate, and renews kubeadm's in place."""

import asyncio
from datetime import datetime

from cryptography import x509

from adapters.bootstrap.kubeadm_upgrade import SYSTEM_PODS
from adapters.bootstrap.package_files import packaged
from adapters.kubernetes.client import KubeClient, segment
from adapters.kubernetes.credentials import tls_context
from adapters.kubernetes.failures import Failure, KubeError, from_network
from entities.base import Document, value_at
from entities.clouds.cloud import API_PORT
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy

_HANDSHAKE_SECONDS = 5


async def serving_validity(
    access: ClusterAccess, policy: EgressPolicy, address: str
) -> tuple[datetime, datetime]:
    """The start and end of the certificate at a machine's own address. Raises `KubeError`.

    The endpoint would show only one machine's. The certificate names the endpoint all the same.
    """
    try:
        policy.check(address)
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            _, writer = await asyncio.open_connection(
                address, API_PORT, ssl=tls_context(access), server_hostname=access.host
            )
    except OSError as error:
        dialled = access.model_copy(update={"server": f"https://{address}:{API_PORT}"})
        raise from_network(error, dialled) from None
    encoded = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.transport.abort()
    certificate = x509.load_der_x509_certificate(encoded)
    return certificate.not_valid_before_utc, certificate.not_valid_after_utc


async def renew_certificates(kube: KubeClient, node_name: str, architecture: str) -> bool:
    """Whether a pod on the node has done it. Repeat it until then, and then call `end_renewal`."""
    if (pod := await kube.find(_path(node_name))) is None:
        etcd = await kube.get(f"{SYSTEM_PODS}/{segment(f'etcd-{node_name}')}")
        image = etcd["spec"]["containers"][0]["image"]
        pod = await kube.create(SYSTEM_PODS, _pod(node_name, image, architecture))
    phase = value_at(pod, "status.phase")
    if phase == "Failed":
        try:
            said = await kube.text(f"{_path(node_name)}/log", {"tailLines": 1})
        finally:
            await end_renewal(kube, node_name)
        raise KubeError(Failure.INVALID, f"the renewal on {node_name} failed: {said.strip()[:300]}")
    return bool(phase == "Succeeded")


async def end_renewal(kube: KubeClient, node_name: str) -> None:
    await kube.delete_if_present(_path(node_name), {"gracePeriodSeconds": 0})


def _name(node_name: str) -> str:
    return f"fleetgraph-renew-{node_name}"


def _path(node_name: str) -> str:
    return f"{SYSTEM_PODS}/{segment(_name(node_name))}"


def _pod(node_name: str, image: str, architecture: str) -> Document:
    # etcd's image needs no pull, but has no tools. So the machine's own are mounted into it.
    tools = ["usr", "lib", *(["lib64"] if architecture == "amd64" else [])]
    container = {
        "name": "renew",
        "image": image,
        "command": ["/usr/sbin/chroot", "/host", "/bin/bash", "-c", _escaped(packaged("renew.sh"))],
        "securityContext": {"runAsUser": 0, "capabilities": {"add": ["SYS_CHROOT"]}},
        "volumeMounts": [
            {"name": "host", "mountPath": "/host"},
            *({"name": each, "mountPath": f"/{each}", "readOnly": True} for each in tools),
        ],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": _name(node_name)},
        "spec": {
            "nodeName": node_name,
            "hostNetwork": True,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": 600,
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": [
                {"name": "host", "hostPath": {"path": "/"}},
                *({"name": each, "hostPath": {"path": f"/{each}"}} for each in tools),
            ],
        },
    }


def _escaped(script: str) -> str:
    """kubelet expands `$(NAME)` in a command."""
    return script.replace("$", "$$")
