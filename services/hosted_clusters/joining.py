"""Join commands, which add users' own machines to a hosted cluster."""

from datetime import timedelta

from adapters.bootstrap import JoinDetails, join_token
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.clouds.providers import CloudProvider
from entities.clusters.cluster import CLUSTERS
from entities.errors import Conflict, Unavailable, Unsupported
from entities.events.event import AuditAction
from entities.hosted_clusters.cluster import (
    HOSTED_CLUSTERS,
    WORKERS_CHECK,
    HostedCluster,
    JoinCommand,
)
from entities.records.kind import NAME
from services.built_clusters.pki import pki_of
from services.clusters.credentials import ClusterConnector
from services.records import records


async def join_command(
    connector: ClusterConnector, caller: Caller, name: str, lifetime: timedelta
) -> Document:
    caller.require(Action.READ_CLUSTER_CREDENTIALS, name)
    cluster = await _joinable(connector.store, caller, name)
    assert cluster.status.hosted
    token, spec = join_token(lifetime), cluster.spec
    invitation = JoinDetails(
        distribution=spec.distribution,
        # No kubelet may be newer than an API server.
        release=cluster.open_upgrade.from_version if cluster.open_upgrade else spec.version,
        endpoint=cluster.status.hosted.endpoint,
        server_ca=pki_of(connector.keys, cluster).server_ca.certificate,
        token=token.text,
        registry_mirrors=spec.mirrors(),
    )
    async with connector.connect(cluster) as kube:
        await kube.apply(token.path, token.manifest)
    message = f"The join token {token.id}, valid until {token.expires_at:%Y-%m-%dT%H:%M:%SZ}."
    action, subject = AuditAction.ISSUE_CREDENTIAL, cluster.document()
    # Should this fail, nobody learns the token, and it expires unused.
    await connector.store.transaction(
        lambda tx: records.audit(tx, caller, action, HOSTED_CLUSTERS, subject, message=message)
    )
    return JoinCommand(
        command=invitation.command(),
        short_command=invitation.short_command(),
        endpoint=invitation.endpoint,
        token_id=token.id,
        expires_at=token.expires_at,
    ).document()


async def _joinable(store: Store, caller: Caller, name: str) -> HostedCluster:
    provider = (await records.get(store, caller, CLUSTERS, {NAME: name}))["spec"]["cloudProvider"]
    if provider == CloudProvider.BYOK:
        raise Unsupported(
            f"The cluster {name!r} is attached, and only hosted clusters have a join command. "
            "Add nodes with the tool that built it."
        )
    if provider != CloudProvider.HOSTED:
        raise Unsupported(
            f"The cluster {name!r} runs in a cloud, and only hosted clusters have a join command. "
            "Add machines with infra_createNodePool."
        )
    cluster = await records.load(store, caller, HOSTED_CLUSTERS, {NAME: name})
    if cluster.runs_as_processes:
        raise Unsupported(
            f"The cluster {name!r} runs as processes on the server's loopback address, so it can "
            "have no nodes. Create a cluster with spec.hosted.hostCluster."
        )
    if cluster.marked_for_deletion:
        raise Conflict(f"The cluster {name!r} is being deleted, so nothing can join it.")
    opening = cluster.status.checks.get(WORKERS_CHECK)
    if not (cluster.founded_at and cluster.status.hosted) or (opening and not opening.status):
        raise Unavailable(
            f"The cluster {name!r} cannot take workers yet. Try again once status.isReady is true."
        )
    return cluster
