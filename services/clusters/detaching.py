"""The end of an attached cluster's record."""

from contextlib import suppress

import structlog

from adapters.kubernetes.owned_objects import OwnedObjects
from entities.bindings.objects import OWNER_LABEL
from entities.bindings.status import BindingsState
from entities.clusters.cluster import ClusterRecord, is_online
from entities.errors import ApiError
from entities.timing import TIMING
from services.clusters.credentials import ClusterConnector
from services.clusters.membership import purge

log = structlog.get_logger()


async def detach(connector: ClusterConnector, marked: ClusterRecord) -> None:
    """The bindings go first, because the purge closes the agent's tunnels."""
    if marked.bindings and marked.bindings.state is not BindingsState.CANNOT_IMPERSONATE:
        await _remove_bindings(connector, marked)
    await purge(connector.store, marked)


async def _remove_bindings(connector: ClusterConnector, cluster: ClusterRecord) -> None:
    """Gives up soon. What stays behind binds only groups, which have no credentials."""
    if is_online(cluster.last_online_at):
        with suppress(ApiError, TimeoutError):
            async with connector.connect(cluster, TIMING.bindings_removal) as kube:
                owned = await OwnedObjects.read(kube, cluster.id)
                await owned.remove_others()
            return
    log.warning(
        "a detached cluster may keep its bindings",
        cluster=cluster.metadata.name,
        label=f"{OWNER_LABEL}={cluster.id}",
    )
