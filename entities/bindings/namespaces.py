"""The namespaces that members are given, and those whose members would gain the whole cluster."""

import re
from collections.abc import Iterable, Iterator

from entities.base import Document, objects_at, value_at

ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"
BASELINE = {ENFORCE_LABEL: "baseline"}

_RESERVED = re.compile(r"kube-.*|fleetgraph-system|hosted-.+-[0-9a-f]{12}")
_WRITE = {"create", "update", "patch"}
_WIDENING = (
    ({"get", "list", "watch"}, {"": {"secrets"}}),
    (
        {"get", "create"},
        {"": {"nodes/proxy", "pods/exec", "pods/attach", "serviceaccounts/token"}},
    ),
    ({"impersonate"}, {"": {"users", "groups", "serviceaccounts"}}),
    ({"bind", "escalate"}, {"rbac.authorization.k8s.io": {"roles", "clusterroles"}}),
    (
        _WRITE,
        {
            "": {"pods", "pods/ephemeralcontainers", "replicationcontrollers", "persistentvolumes"},
            "apps": {"daemonsets", "deployments", "replicasets", "statefulsets"},
            "batch": {"cronjobs", "jobs"},
            "admissionregistration.k8s.io": {
                "mutatingwebhookconfigurations",
                "validatingwebhookconfigurations",
            },
        },
    ),
)
"""Verbs, and by API group the resources on which they lead to any other right."""


def is_reserved(namespace: str) -> bool:
    """Kubernetes' own, the one with this server's credentials, and hosted control planes'."""
    return bool(_RESERVED.fullmatch(namespace))


def new_namespace(name: str) -> Document:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": BASELINE}}


def enforced_level(namespace: Document) -> str | None:
    return (value_at(namespace, "metadata.labels") or {}).get(ENFORCE_LABEL)


def account_namespaces(binding: Document) -> Iterator[str]:
    """Those whose ServiceAccounts a binding names, in any of the three ways."""
    for subject in objects_at(binding, "subjects"):
        name = str(subject.get("name"))
        if subject.get("kind") == "ServiceAccount":
            yield str(subject.get("namespace"))
        elif name.startswith(("system:serviceaccount:", "system:serviceaccounts:")):
            yield name.split(":")[2]


def leads_to_whole_cluster(cluster_role: Document) -> bool:
    return any(
        _covers(rule.get("verbs"), verbs)
        and _covers(rule.get("apiGroups"), [group])
        and _covers(rule.get("resources"), resources)
        for rule in objects_at(cluster_role, "rules")
        for verbs, by_group in _WIDENING
        for group, resources in by_group.items()
    )


def _covers(listed: list[str] | None, any_of: Iterable[str]) -> bool:
    return not {"*", *any_of}.isdisjoint(listed or ())
