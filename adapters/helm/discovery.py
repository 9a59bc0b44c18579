"""The kinds that a cluster serves."""

from collections.abc import Collection

from adapters.kubernetes import Failure, KubeClient, segment
from adapters.kubernetes.failures import tolerating
from entities.base import Document, objects_at

BROKEN_API = (Failure.SERVER, Failure.PERMISSION)
"""The failures of one broken aggregated API in a cluster that otherwise works."""


def api_root(api_version: str) -> str:
    group, _, version = api_version.rpartition("/")
    return f"/apis/{segment(group)}/{segment(version)}" if group else f"/api/{segment(version)}"


async def served_kinds(
    client: KubeClient, api_version: str, tolerated: Collection[Failure] = ()
) -> dict[str, Document]:
    """Each kind's APIResource."""
    found: Document = {}
    with tolerating(Failure.NOT_FOUND, *tolerated):
        found = await client.get(api_root(api_version))
    return {
        str(each.get("kind")): each
        for each in objects_at(found, "resources")
        if "/" not in str(each.get("name", "/"))
    }


async def capabilities(client: KubeClient) -> tuple[str, list[str]]:
    """What templates see as `KubeVersion` and `APIVersions`."""
    groups = objects_at(await client.get("/apis"), "groups")
    versions = [str(v.get("groupVersion")) for it in groups for v in objects_at(it, "versions")]
    served = []
    for version in ["v1", *versions]:
        kinds = await served_kinds(client, version, BROKEN_API)
        served += [version, *(f"{version}/{kind}" for kind in kinds)]
    return str((await client.get("/version")).get("gitVersion")), served
