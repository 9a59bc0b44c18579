"""The kinds that a cluster serves."""

from collections.abc import Collection
from typing import Any

from adapters.kubernetes import Failure, KubeClient, KubeError, segment
from entities.base import Document

BROKEN_API = (Failure.SERVER, Failure.PERMISSION)
"""The failures of one broken aggregated API in a cluster that otherwise works."""


def api_root(api_version: str) -> str:
    group, _, version = api_version.rpartition("/")
    return f"/apis/{segment(group)}/{segment(version)}" if group else f"/api/{segment(version)}"


async def served_kinds(
    client: KubeClient, api_version: str, tolerated: Collection[Failure] = ()
) -> dict[str, Document]:
    """Each kind's APIResource."""
    try:
        found = await client.get(api_root(api_version))
    except KubeError as error:
        if error.failure is not Failure.NOT_FOUND and error.failure not in tolerated:
            raise
        return {}
    return {
        str(each.get("kind")): each
        for each in _entries(found, "resources")
        if "/" not in str(each.get("name", "/"))
    }


async def capabilities(client: KubeClient) -> tuple[str, list[str]]:
    """What templates see as `KubeVersion` and `APIVersions`."""
    groups = _entries(await client.get("/apis"), "groups")
    versions = [str(v.get("groupVersion")) for each in groups for v in _entries(each, "versions")]
    served = []
    for version in ["v1", *versions]:
        kinds = await served_kinds(client, version, BROKEN_API)
        served += [version, *(f"{version}/{kind}" for kind in kinds)]
    return str((await client.get("/version")).get("gitVersion")), served


def _entries(document: Document, key: str) -> list[Document]:
    found: Any = document.get(key)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []
