"""A managed cluster's control plane as processes, and the status reports of a kubelet."""

import ssl
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from adapters.kubernetes import Failure, KubeError
from entities.clouds.cloud import API_PORT
from entities.machines.machine import PROVIDER_LABEL
from tests.support.lab.cluster_access import ClusterAccess
from tests.support.pki import Authority, Identity

_NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}


class _ClusterAuthority(Authority):
    def __init__(self, pair):
        self._key = load_pem_private_key(pair.key.encode(), None)
        self._name = x509.load_pem_x509_certificate(pair.certificate.encode()).subject
        self.identity, self.pem = Identity(pair.certificate, pair.key), pair.certificate


def managed_plane(directory, address, pki):
    """A `ControlPlane` at the cluster's endpoint, under the cluster's own authorities."""
    # pytest has to be the first to import its plugins, to rewrite their assertions.
    from tests.support.components.control_plane import ControlPlane

    class ManagedPlane(ControlPlane):
        def __init__(self):
            super().__init__(directory)
            authority = _ClusterAuthority(pki.server_ca)
            ClusterAccess.__init__(self, directory, f"https://{address}:{API_PORT}", authority)
            self.port = API_PORT
            self._ca = authority.identity.write(directory, "ca")
            self._serving = authority.server(address).write(directory, "serving")
            self._tls = ssl.create_default_context(cadata=self.ca_pem)
            self._tls.load_cert_chain(*self.admin.write(directory, "admin"))
            self._client_cas = directory / "client-cas.crt"
            self._client_cas.write_text(pki.server_ca.certificate + pki.client_ca.certificate)

    return ManagedPlane()


def node_manifest(machine, size):
    """With the labels and taints that the machine would boot with."""
    labels = {
        **machine.spec.node_labels,
        PROVIDER_LABEL: machine.spec.place.provider.value,
        "kubernetes.io/hostname": machine.metadata.name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": size.architecture,
    }
    taints = [each.model_dump(mode="json", exclude_none=True) for each in machine.spec.node_taints]
    if machine.is_control_plane:
        role = "node-role.kubernetes.io/control-plane"
        labels[role] = ""
        taints = [{"key": role, "effect": "NoSchedule"}, *(t for t in taints if t["key"] != role)]
    capacity = {"cpu": str(size.vcpus), "memory": f"{size.memory_mib}Mi", "pods": "110"}
    if machine.spec.gpu:
        capacity["nvidia.com/gpu"] = str(size.gpus)
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": machine.metadata.name, "labels": labels},
        "spec": {"taints": taints},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "addresses": [{"type": "InternalIP", "address": machine.private_address}],
        },
    }


async def report_node(kube, node, *, is_ready):
    """Also taints it as the node lifecycle controller would."""
    path = f"/api/v1/nodes/{node['metadata']['name']}"
    taints = node["spec"].get("taints", [])
    wanted = [each for each in taints if each != _NOT_READY] + ([] if is_ready else [_NOT_READY])
    if len(wanted) != len(taints):
        version = {"resourceVersion": node["metadata"]["resourceVersion"]}
        await kube.patch(path, {"metadata": version, "spec": {"taints": wanted}})
    status = "True" if is_ready else "Unknown"
    if [each["status"] for each in node["status"].get("conditions", [])] != [status]:
        await kube.patch(
            f"{path}/status", {"status": {"conditions": [_condition("Ready", status)]}}
        )


async def report_pod(kube, pod, ready_nodes):
    """`ready_nodes` maps each node that exists to whether it is ready."""
    metadata, node = pod["metadata"], pod["spec"].get("nodeName")
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
    if not node or ready_nodes.get(node) is False:
        return
    try:
        if node not in ready_nodes or "deletionTimestamp" in metadata:
            only_it = {"preconditions": {"uid": metadata["uid"]}}
            await kube.delete(path, {"gracePeriodSeconds": 0} | only_it)
        elif pod["status"]["phase"] == "Pending":
            conditions = [_condition(each, "True") for each in ("PodScheduled", "Ready")]
            running = {"phase": "Running", "conditions": conditions}
            await kube.patch(f"{path}/status", {"status": running})
    except KubeError as error:
        if error.failure is not Failure.NOT_FOUND:
            raise


def _condition(kind, status):
    moment = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"type": kind, "status": status, "lastTransitionTime": moment}
