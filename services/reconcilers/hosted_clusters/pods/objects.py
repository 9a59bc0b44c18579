"""Reading and applying objects of the few built-in kinds that hosting uses."""

from adapters.kubernetes import KubeClient, segment
from entities.base import Document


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
