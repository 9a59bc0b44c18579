"""The objects that one cluster record keeps in its cluster.

Each has the record's id in its name and in a label. So records of several accounts or servers can
share a cluster, and each removes only its own.
"""

from dataclasses import dataclass, field, replace

from entities.access.accounts import Role
from entities.access.impersonation import group_name
from entities.base import Document, value_at

OWNER_LABEL = "fleetgraph.io/bindings-of"
MANAGED_BY = {"app.kubernetes.io/managed-by": "fleetgraph"}
SERVICE_ACCOUNT_ANNOTATION = "fleetgraph.io/service-account"
"""Tells whoever withdraws that ServiceAccount that a record still uses it."""
RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io"


@dataclass(frozen=True)
class ObjectKind:
    group: str
    name: str
    resource: str

    def path(self, name: str | None = None, namespace: str | None = None) -> str:
        within = f"/namespaces/{namespace}" if namespace else ""
        return f"/apis/{self.group}/v1{within}/{self.resource}" + (f"/{name}" if name else "")


ROLE_BINDINGS = ObjectKind(RBAC, "RoleBinding", "rolebindings")
CLUSTER_ROLE_BINDINGS = ObjectKind(RBAC, "ClusterRoleBinding", "clusterrolebindings")
CLUSTER_ROLES = ObjectKind(RBAC, "ClusterRole", "clusterroles")
POLICY_BINDINGS = ObjectKind(
    _ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
)
POLICIES = ObjectKind(_ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
OWNED_KINDS = (ROLE_BINDINGS, CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, POLICY_BINDINGS, POLICIES)
"""In the order of removal: rights go before the policy that limits them."""


@dataclass(frozen=True)
class OwnedObject:
    kind: ObjectKind
    owner: str
    """The id of the cluster's record."""
    purpose: str
    content: Document
    namespace: str | None = None
    annotations: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"fleetgraph-{self.purpose}-{self.owner}"

    @property
    def path(self) -> str:
        return self.kind.path(self.name, self.namespace)

    def manifest(self) -> Document:
        labels = MANAGED_BY | {OWNER_LABEL: self.owner}
        return {
            "apiVersion": f"{self.kind.group}/v1",
            "kind": self.kind.name,
            "metadata": {"name": self.name, "labels": labels, "annotations": self.annotations},
            **self.content,
        }

    def matches(self, found: Document | None) -> bool:
        annotations = value_at(found or {}, "metadata.annotations") or {}
        return (
            found is not None
            and all(found.get(key) == it for key, it in self.content.items())
            and all(annotations.get(key, "") == it for key, it in self.annotations.items())
        )


def viewer_role(owner: str, rules: list[Document]) -> OwnedObject:
    return OwnedObject(CLUSTER_ROLES, owner, "viewer", {"rules": rules})


def cluster_member_binding(owner: str, service_account: str | None) -> OwnedObject:
    binding = _binding(owner, Role.MEMBER, None, "cluster-admin")
    return replace(binding, annotations={SERVICE_ACCOUNT_ANNOTATION: service_account or ""})


def member_binding(owner: str, namespace: str) -> OwnedObject:
    return _binding(owner, Role.MEMBER, namespace, "admin")


def viewer_binding(owner: str, namespace: str | None) -> OwnedObject:
    return _binding(owner, Role.VIEWER, namespace, viewer_role(owner, []).name)


def _binding(owner: str, role: Role, namespace: str | None, cluster_role: str) -> OwnedObject:
    content = {
        "roleRef": {"apiGroup": RBAC, "kind": CLUSTER_ROLES.name, "name": cluster_role},
        "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": group_name(role, namespace)}],
    }
    kind = ROLE_BINDINGS if namespace else CLUSTER_ROLE_BINDINGS
    return OwnedObject(kind, owner, role.value, content, namespace)
