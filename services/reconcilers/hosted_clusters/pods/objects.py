"""Reading and applying objects of the few built-in kinds that hosting uses."""

from adapters.kubernetes import KubeClient, segment
from entities.base import Document
from services.reconcilers.workloads.pod_diagnosis import objects_at


def collection(api_version: str, kind: str, namespace: str | None = None) -> str:
    group = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
    scope = f"/namespaces/{segment(namespace)}" if namespace else ""
    return f"{group}{scope}/{kind.lower()}s"


def path_of(manifest: Document) -> str:
    metadata = manifest["metadata"]
    parent = collection(manifest["apiVersion"], manifest["kind"], metadata.get("namespace"))
    return f"{parent}/{segment(metadata['name'])}"


async def apply(kube: KubeClient, manifest: Document) -> Document:
    return await kube.apply(path_of(manifest), manifest)


def readiness(pod_or_node: Document) -> Document:
    conditions = objects_at(pod_or_node, "status.conditions")
    return next((each for each in conditions if each.get("type") == "Ready"), {})


def is_ready(pod_or_node: Document) -> bool:
    return readiness(pod_or_node).get("status") == "True"
