"""Deleting a volume in its cluster."""

import re

from adapters.kubernetes import Failure, KubeClient, KubeError, segment
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS
from entities.errors import InUse
from entities.events.event import AuditAction
from entities.kubernetes.display_status import TERMINATING
from entities.mirror.kinds import VOLUMES
from entities.records.kind import NAME
from entities.records.status import SyncAction, SyncState
from services.clusters.credentials import ClusterConnector
from services.records import records

_ATTEMPTS = 3
# Any other name cannot belong to a volume.
_VOLUME_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")
_MARKED = {
    "markedForDeletion": True,
    "status.displayStatus": TERMINATING,
    "syncStatus.action": SyncAction.DELETE,
    "syncStatus.state": SyncState.DELETING_AT_AGENT,
}


async def delete_volume(
    connector: ClusterConnector, caller: Caller, cluster_name: str, name: str
) -> bool:
    caller.require(Action.DELETE_VOLUME, cluster_name)
    cluster = await records.load(connector.store, caller, CLUSTERS, {NAME: cluster_name})

    async def delete() -> str | None:
        async with connector.connect(cluster) as kube:
            return await _delete_unless_bound(kube, name) if _VOLUME_NAME.fullmatch(name) else None

    # A caller's transaction that ran again would find the volume gone, and audit nothing.
    uid = await connector.store.slow_call(("delete volume", cluster.id, name), delete)

    async def mark(tx: Store) -> None:
        volumes = tx.records(VOLUMES, caller.scope)
        where = {"clusterName": cluster_name, NAME: name, "metadata.uid": uid}
        await volumes.set(where, _MARKED)
        # The mirror may have removed the record already.
        subject = next(
            iter(await volumes.documents(where)),
            {
                "accountName": caller.account,
                "clusterName": cluster_name,
                "metadata": {"name": name},
            },
        )
        await records.audit(tx, caller, AuditAction.DELETE, VOLUMES, subject)

    if uid:
        await connector.store.transaction(mark)
    return True


async def _delete_unless_bound(
    kube: KubeClient, name: str, attempts: int = _ATTEMPTS
) -> str | None:
    """The UID of the volume that was deleted; None if there was none."""
    path = f"{VOLUMES.path}/{segment(name)}"
    try:
        volume = await kube.get(path)
        _refuse_bound(volume)
        seen = {key: volume["metadata"][key] for key in ("uid", "resourceVersion")}
        await kube.delete(path, {"preconditions": seen})
    except KubeError as error:
        if error.failure is Failure.NOT_FOUND:
            return None
        if error.failure is Failure.CONFLICT and attempts > 1:
            return await _delete_unless_bound(kube, name, attempts - 1)
        raise
    return str(seen["uid"])


def _refuse_bound(volume: Document) -> None:
    phase, claim = value_at(volume, "status.phase"), value_at(volume, "spec.claimRef") or {}
    # The claim's UID is set before the phase changes to Bound.
    if phase == "Bound" or (claim.get("uid") and phase not in ("Released", "Failed")):
        raise InUse(
            f"The volume {volume['metadata']['name']!r} is bound to the claim "
            f"{claim.get('namespace')}/{claim.get('name')}. Delete the claim first."
        )
