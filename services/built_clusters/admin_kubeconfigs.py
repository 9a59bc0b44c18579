"""Short-lived administrators' kubeconfigs for the clusters that the server built."""

import base64
from datetime import timedelta

from entities.access.rules import Action, Caller
from entities.base import Document
from entities.built_clusters.cluster import BUILT_CLUSTERS, MANAGED_CLUSTERS, EncodedValue
from entities.events.event import AuditAction
from services.backend import Backend
from services.built_clusters.pki import issue_access
from services.records import records

KUBECONFIG_LIFETIME = timedelta(hours=8)


async def admin_kubeconfig(backend: Backend, caller: Caller, shown: Document) -> Document | None:
    if not caller.may(Action.READ_CLUSTER_CREDENTIALS, shown["metadata"]["name"]):
        return None
    cluster = await backend.store.records(BUILT_CLUSTERS, caller.scope).get({"_id": shown["id"]})
    if not (cluster and cluster.founded_at and cluster.endpoint):
        return None
    if cluster.runs_as_processes and not caller.may(Action.USE_PROCESS_CLUSTER):
        return None
    await backend.store.transaction(
        lambda tx: records.audit(
            tx, caller, AuditAction.ISSUE_KUBECONFIG, MANAGED_CLUSTERS, cluster.document()
        )
    )
    user = f"fleetgraph:{caller.author.user_id}"
    access = issue_access(backend, cluster, cluster.endpoint, user, KUBECONFIG_LIFETIME)
    return EncodedValue(value=base64.b64encode(access.to_kubeconfig().encode()).decode()).document()
