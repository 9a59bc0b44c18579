"""Short-lived administrators' kubeconfigs for the clusters that the server built."""

import base64
from datetime import timedelta

from entities.access.accounts import Caller, Role
from entities.base import Document
from entities.built_clusters.cluster import BUILT_CLUSTERS, MANAGED_CLUSTERS, EncodedValue
from entities.events.event import AuditAction
from services.backend import Backend
from services.built_clusters.pki import issue_access
from services.records import records

KUBECONFIG_LIFETIME = timedelta(hours=8)


async def admin_kubeconfig(backend: Backend, caller: Caller, cluster_id: str) -> Document | None:
    if not caller.role.includes(Role.MEMBER):
        return None
    cluster = await backend.store.records(BUILT_CLUSTERS, caller.account).get({"_id": cluster_id})
    if not (cluster and cluster.founded_at and cluster.endpoint):
        return None
    if cluster.runs_as_processes and not caller.is_operator:
        return None
    await backend.store.transaction(
        lambda tx: records.audit(
            tx, caller, AuditAction.ISSUE_KUBECONFIG, MANAGED_CLUSTERS, cluster.document()
        )
    )
    user = f"fleetgraph:{caller.author.user_id}"
    access = issue_access(backend, cluster, cluster.endpoint, user, KUBECONFIG_LIFETIME)
    return EncodedValue(value=base64.b64encode(access.to_kubeconfig().encode()).decode()).document()
