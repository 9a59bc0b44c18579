"""The rights in a cluster that the mirror needs."""

from collections import defaultdict

from entities.base import Document
from entities.mirror.descriptor import Source
from entities.mirror.mirrored import SOURCES

_DEFINITIONS = ("apiextensions.k8s.io", "customresourcedefinitions")
"""Mirror rules follow these."""


def read_only_rules(*, with_secrets: bool) -> list[Document]:
    """The rules of a ClusterRole. RBAC cannot narrow a list to one type of Secret."""
    needed = [(s.group, s.resource) for _, s in SOURCES if with_secrets or not s.reads_secrets]
    by_group = defaultdict(list)
    for group, resource in dict.fromkeys([*needed, _DEFINITIONS]):
        by_group[group].append(resource)
    return [
        {"apiGroups": [group], "resources": resources, "verbs": ["get", "list", "watch"]}
        for group, resources in by_group.items()
    ]


def how_to_grant(source: Source, cluster_name: str) -> str:
    flags = "--read-only --read-secrets" if source.reads_secrets else "--read-only"
    warning = "That right exposes every Secret of the cluster. " if source.reads_secrets else ""
    return (
        f"{warning}Grant both verbs in a ClusterRole. For a read-only attachment, run "
        f"`fleetgraph cluster attach {cluster_name} {flags}`, with any `--server` as before."
    )


def how_to_grant_resource(source: Source, service_account: str | None) -> str:
    """For a resource that a mirror rule names."""
    resource = source.qualified_resource
    role = f"fleetgraph-mirror-{resource}"
    subject = (
        f"serviceaccount={service_account.replace('/', ':')}" if service_account else "user=USER"
    )
    return (
        f"The credentials may not list and watch {resource}. In the cluster, run `kubectl create "
        f"clusterrole {role} --verb=list,watch --resource={resource}` and `kubectl create "
        f"clusterrolebinding {role} --clusterrole={role} --{subject}`."
    )
