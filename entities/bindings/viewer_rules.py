"""What a viewer may read. It follows the cluster's `view` role, so that it covers custom
resources, but is not bound to it: any chart can add any rule to `view`."""

from collections import defaultdict
from collections.abc import Iterable

from entities.base import Document, objects_at

PARTS_OF_VIEW = "rbac.authorization.k8s.io/aggregate-to-view=true"
_READ: tuple[str, ...] = ("get", "list", "watch")
# With others, such as exec and proxy, a GET can run commands.
_SUBRESOURCES = ("", "status", "scale", "log")
# A RoleBinding gives none of these.
_CLUSTER_WIDE = {
    "": ("nodes", "persistentvolumes"),
    "apiextensions.k8s.io": ("customresourcedefinitions",),
    "metrics.k8s.io": ("nodes",),
    "networking.k8s.io": ("ingressclasses",),
    "node.k8s.io": ("runtimeclasses",),
    "scheduling.k8s.io": ("priorityclasses",),
    "storage.k8s.io": ("csidrivers", "csinodes", "storageclasses", "volumeattachments"),
}


def viewer_rules(parts_of_view: Iterable[Document]) -> list[Document]:
    readable = defaultdict(set, {(group, _READ): set(it) for group, it in _CLUSTER_WIDE.items()})
    for role in parts_of_view:
        for rule in objects_at(role, "rules"):
            verbs = tuple(verb for verb in _READ if {verb, "*"} & set(rule.get("verbs") or ()))
            if verbs and not rule.get("resourceNames"):
                for group in rule.get("apiGroups") or ():
                    resources = rule.get("resources") or ()
                    readable[group, verbs].update(it for it in resources if _is_safe(group, it))
    return [
        {"apiGroups": [group], "resources": sorted(resources), "verbs": list(verbs)}
        for (group, verbs), resources in sorted(readable.items())
        if resources
    ]


def _is_safe(group: str, resource: str) -> bool:
    name, _, subresource = resource.partition("/")
    return "*" not in group + resource and name != "secrets" and subresource in _SUBRESOURCES
