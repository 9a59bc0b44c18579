"""One pass that makes a cluster's bindings match the rights in it."""

from collections.abc import Collection

from adapters.kubernetes import Failure, KubeClient, tolerating
from adapters.kubernetes.owned_objects import OwnedObjects
from entities.access.accounts import Role
from entities.access.grants import Right
from entities.access.impersonation import group_name, member_namespaces, viewer_namespaces
from entities.base import value_at
from entities.bindings.objects import (
    CLUSTER_ROLES,
    cluster_member_binding,
    viewer_binding,
    viewer_role,
)
from entities.bindings.status import BindingsState, ClusterBindings
from entities.bindings.viewer_rules import PARTS_OF_VIEW, viewer_rules
from entities.clusters.cluster import ClusterRecord
from services.clusters.credentials import verify_identity
from services.reconcilers.bindings.members import NamespaceMembers
from services.reconcilers.bindings.report import Report

_MEMBERS = group_name(Role.MEMBER, None)
_CANNOT_IMPERSONATE = (
    "The cluster's credentials may not impersonate users and groups, which kubectl, logs, live "
    "manifests and grants' releases need. Run `fleetgraph cluster attach` again without "
    "--read-only, or bind the credentials to the role cluster-admin."
)


async def review(
    kube: KubeClient, cluster: ClusterRecord, rights: Collection[Right], service_account: str | None
) -> ClusterBindings:
    """A cluster that needs only the binding of `fleetgraph:member` costs one request."""
    everywhere, known = cluster_member_binding(cluster.id, service_account), cluster.bindings
    members, viewers = member_namespaces(rights), viewer_namespaces(rights)
    is_plain = known and (known.state, known.groups) == (BindingsState.IN_PLACE, [_MEMBERS])
    if known and is_plain and not (members or viewers):
        with tolerating(Failure.PERMISSION):
            if everywhere.matches(await kube.find(everywhere.path)):
                return known
    if not await _may_impersonate(kube):
        state = BindingsState.CANNOT_IMPERSONATE
        return ClusterBindings(state=state, problems=[_CANNOT_IMPERSONATE])
    await verify_identity(kube, cluster)
    owned, report = await OwnedObjects.read(kube, cluster.id), Report(known)
    with report.binding(Role.MEMBER, None):
        await owned.keep(everywhere)
    await NamespaceMembers(kube, owned, cluster.id, report).bind(members)
    await _bind_viewers(kube, owned, cluster.id, report, viewers)
    await owned.remove_others()
    return report.summary()


async def _may_impersonate(kube: KubeClient) -> bool:
    for subject in ({"resource": "users"}, {"resource": "groups", "name": _MEMBERS}):
        question = {"spec": {"resourceAttributes": {"verb": "impersonate", **subject}}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        if not value_at(await kube.create(path, question), "status.allowed"):
            return False
    return True


async def _bind_viewers(
    kube: KubeClient,
    owned: OwnedObjects,
    owner: str,
    report: Report,
    namespaces: Collection[str | None],
) -> None:
    if not namespaces:
        return
    with report.attempt("No viewer is bound"):
        parts = kube.items(CLUSTER_ROLES.path(), {"labelSelector": PARTS_OF_VIEW})
        await owned.keep(viewer_role(owner, viewer_rules([each async for each in parts])))
        for namespace in sorted(namespaces, key=lambda it: it or ""):
            with report.binding(Role.VIEWER, namespace):
                await owned.keep(viewer_binding(owner, namespace))
