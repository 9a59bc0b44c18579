"""Any object as its cluster holds it, with its kind found by discovery."""

import asyncio
from collections.abc import Sequence

from adapters.helm.discovery import BROKEN_API, api_root, served_kinds
from adapters.kubernetes import KubeClient, segment
from adapters.kubernetes.failures import not_kubernetes
from entities.access.rules import Caller
from entities.base import Document, objects_at, text_at
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput, NotFound
from entities.events.event import AUDIT, KUBERNETES_KIND, AuditAction, AuditEntry
from entities.live import ObjectRequest
from entities.records.kind import NAME
from services.clusters.credentials import ClusterConnector
from services.live.client import ANSWER_SECONDS, client_as
from services.records import records

_CORE = "v1"
_AT_ONCE = 8


async def read_manifest(
    connector: ClusterConnector, caller: Caller, wanted: ObjectRequest
) -> Document:
    cluster = await records.load(connector.store, caller, CLUSTERS, {NAME: wanted.cluster_name})
    async with (
        client_as(connector, caller, cluster, connector.live_reads) as kube,
        asyncio.timeout(ANSWER_SECONDS),
    ):
        version, resource = await _discover(kube, wanted)
        found = await kube.get(_path(version, resource, wanted))
        if not isinstance(found.get("metadata"), dict):
            raise not_kubernetes("answered with something other than an object")
    if (version, resource["name"]) == (_CORE, "secrets"):
        event, account = _secret_was_read(caller, wanted), caller.whole_account
        await connector.store.transaction(lambda tx: tx.records(AUDIT, account).insert(event))
    if not wanted.managed_fields:
        found["metadata"].pop("managedFields", None)
    return found


async def _discover(kube: KubeClient, wanted: ObjectRequest) -> tuple[str, Document]:
    """The API version and the APIResource. As in kubectl, the core group comes first."""
    named = wanted.api_version or wanted.group
    found = None
    if wanted.api_version or not wanted.group:
        found = await _first_with(kube, [wanted.api_version or _CORE], wanted)
    if not (found or wanted.api_version or wanted.group == ""):
        # The API server lists each group's preferred version first.
        versions = [
            text_at(version, "groupVersion")
            for group in objects_at(await kube.get("/apis"), "groups")
            if wanted.group in (None, group.get("name"))
            for version in objects_at(group, "versions")
        ]
        found = await _first_with(kube, versions, wanted)
    if not found:
        raise NotFound(
            f"Cluster {wanted.cluster_name!r} serves no kind {wanted.kind!r}"
            + (f" in {named}." if named else ".")
        )
    return found


async def _first_with(
    kube: KubeClient, versions: Sequence[str], wanted: ObjectRequest
) -> tuple[str, Document] | None:
    is_search = len(versions) > 1 and wanted.group is None
    for start in range(0, len(versions), _AT_ONCE):
        some = versions[start : start + _AT_ONCE]
        asked = (served_kinds(kube, each, BROKEN_API if is_search else ()) for each in some)
        for version, kinds in zip(some, await asyncio.gather(*asked), strict=True):
            for kind, resource in kinds.items():
                names = (kind.lower(), resource["name"], *(resource.get("shortNames") or ()))
                if wanted.kind.lower() in names:
                    return version, resource
    return None


def _path(version: str, resource: Document, wanted: ObjectRequest) -> str:
    root = api_root(version)
    if resource.get("namespaced"):
        if not wanted.namespace:
            raise BadInput.at("namespace", f"is required for a {resource.get('kind')}")
        root += f"/namespaces/{segment(wanted.namespace)}"
    return f"{root}/{segment(resource['name'])}/{segment(wanted.name)}"


def _secret_was_read(caller: Caller, wanted: ObjectRequest) -> AuditEntry:
    return AuditEntry(
        account_name=caller.account,
        display_name=f"secrets/{wanted.name}",
        created_by=caller.author,
        action=AuditAction.READ_CREDENTIAL,
        subject_kind=KUBERNETES_KIND,
        cluster_name=wanted.cluster_name,
        namespace=wanted.namespace,
        request_id=caller.request_id,
    )
