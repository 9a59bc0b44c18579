"""Asks a cluster about one resource. Only its own group is asked, since others may be broken."""

from adapters.kubernetes import Failure, KubeClient, tolerating
from entities.base import Document, objects_at, text_at
from entities.bindings.viewer_rules import PARTS_OF_VIEW
from entities.mirror.descriptor import Source
from entities.mirror_rules.served import Served, by_definition, by_discovery
from entities.names import is_name

DEFINITIONS = Source(
    "apiextensions.k8s.io/v1",
    "customresourcedefinitions",
    "CustomResourceDefinition",
    "definitions",
    "Follow CRDs",
    metadata_only=True,
    page_size=200,
)
VIEW_ROLES = Source(
    "rbac.authorization.k8s.io/v1",
    "clusterroles",
    "ClusterRole",
    "view",
    "Follow the role view",
    {"labelSelector": PARTS_OF_VIEW},
    metadata_only=True,
)


async def find_served(kube: KubeClient, resource: str) -> Served | None:
    """A CRD comes first: it has the columns, and discovery lags behind it."""
    group = resource.partition(".")[2]
    if "." in group:
        with tolerating(Failure.PERMISSION):
            if definition := await kube.find(f"{DEFINITIONS.path}/{resource}"):
                return by_definition(resource, definition)
    root = f"/apis/{group}" if group else "/api"
    for version in await _versions(kube, root) if group else ["v1"]:
        if served := by_discovery(resource, version, await kube.find(f"{root}/{version}") or {}):
            return served
    return None


async def parts_of_view(kube: KubeClient) -> list[Document]:
    """None, if the credentials may not read them."""
    with tolerating(Failure.PERMISSION):
        return [each async for each in kube.items(VIEW_ROLES.path, VIEW_ROLES.selectors)]
    return []


async def _versions(kube: KubeClient, group_path: str) -> list[str]:
    """The preferred one first."""
    listed = objects_at(await kube.find(group_path) or {}, "versions")
    return [version for each in listed if is_name(version := text_at(each, "version"))]
