"""The objects in a manifest that Helm rendered."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from entities.base import Document, text_at
from entities.records.status import ResourceRef
from entities.yaml.helm import read_documents

_CLUSTER_WIDE = {
    "": "Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": (
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"
    ),
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}


@dataclass(frozen=True)
class ManifestObject:
    ref: ResourceRef
    body: Document = field(repr=False)


def manifest_objects(manifest: str, namespace: str) -> list[ManifestObject]:
    """In order, with Lists unpacked. Raises `ValueError` if the manifest is not YAML.

    An object that names no namespace gets `namespace`, unless its kind is cluster-wide and either
    built in or defined in this manifest.
    """
    bodies = [body for part in read_documents(manifest) for body in _unpacked(part.value)]
    cluster_wide = {
        (group, kind) for group, kinds in _CLUSTER_WIDE.items() for kind in kinds.split()
    } | {
        (text_at(body, "spec.group"), text_at(body, "spec.names.kind"))
        for body in bodies
        if body["kind"] == "CustomResourceDefinition" and text_at(body, "spec.scope") == "Cluster"
    }
    objects = []
    for body in bodies:
        ref = ResourceRef(
            api_version=text_at(body, "apiVersion"),
            kind=body["kind"],
            name=text_at(body, "metadata.name"),
        )
        if (api_group(ref), ref.kind) not in cluster_wide:
            ref.namespace = text_at(body, "metadata.namespace") or namespace
        objects.append(ManifestObject(ref, body))
    return objects


def api_group(ref: ResourceRef) -> str:
    return ref.api_version.rpartition("/")[0]


def _unpacked(body: Any, implied: Document | None = None) -> Iterator[Document]:
    if not isinstance(body, dict):
        return
    body = (implied or {}) | body
    kind = text_at(body, "kind")
    if isinstance(body.get("items"), list):
        # The items of a typed list, such as a SecretList, need not repeat their kind.
        implied = {"apiVersion": body.get("apiVersion"), "kind": kind.removesuffix("List")}
        for item in body["items"]:
            yield from _unpacked(item, implied)
    elif kind and text_at(body, "metadata.name"):
        yield body
