"""When Helm's validation of a manifest against the cluster's OpenAPI schemas can be left out.

For each object, Helm parses a schema only to see whether the API server validates fields itself,
and if so checks nothing. That takes most of the CPU of an upgrade.
"""

import asyncio
import re

from adapters.helm.errors import cluster_errors
from adapters.helm.state import Rendering
from adapters.kubernetes import KubeClient
from entities.base import text_at
from entities.releases.rendered import api_group, manifest_objects

UNVALIDATED = "--disable-openapi-validation"
_VALIDATES_SINCE = (1, 27)
# Any other group may be served by an aggregated API that validates nothing.
_OWN_GROUPS = {
    *("", "apps", "autoscaling", "batch", "policy"),
    *(f"{each}.k8s.io" for each in ("admissionregistration", "networking", "rbac.authorization")),
    *(f"{each}.k8s.io" for each in ("coordination", "scheduling", "storage")),
}


async def is_left_to_cluster(client: KubeClient, rendered: Rendering) -> bool:
    """Whether Helm would check none of its objects."""
    text = f"{rendered.manifest}\n---\n{rendered.hooks}"
    try:
        objects = await asyncio.to_thread(manifest_objects, text, "")
    except ValueError:
        return False
    if not {api_group(each.ref) for each in objects} <= _OWN_GROUPS:
        return False
    with cluster_errors():
        version = re.match(r"v(\d+)\.(\d+)", text_at(await client.get("/version"), "gitVersion"))
    return version is not None and tuple(map(int, version.groups())) >= _VALIDATES_SINCE
