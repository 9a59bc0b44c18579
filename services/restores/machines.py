"""Whether a restore may end the machines that it must."""

from adapters.mongo.store import Store
from entities.built_clusters.cluster import Cluster
from entities.errors import Conflict, InUse
from entities.machines.local_volumes import named, remedy
from entities.machines.unrecorded import unrecorded_control_plane
from entities.restores.machines import to_end, with_disks
from entities.restores.restore import ClusterRestore
from services.clouds.sites import sites_of
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import machines_of
from services.machines.local_volumes import last_known_volumes


async def require_all_recorded(store: Store, cluster: Cluster) -> None:
    sites, machines = await sites_of(store, cluster), await machines_of(store, cluster)
    if unknown := [each for site in sites for each in unrecorded_control_plane(site, machines)]:
        raise Conflict(
            "The control plane has machines without a record, which would go on serving the old "
            f"state: {', '.join(each.name for each in unknown)}. First adopt or remove them with "
            "`fleetgraph unrecorded`."
        )


async def require_endable(
    connector: ClusterConnector, cluster: Cluster, restore: ClusterRestore
) -> None:
    store = connector.store
    await require_all_recorded(store, cluster)
    if restore.may_destroy_volumes:
        return
    ending = to_end(restore, await machines_of(store, cluster))
    at_risk = with_disks(ending, await sites_of(store, cluster))
    if volumes := await last_known_volumes(connector, cluster, at_risk):
        raise InUse(
            "A restore ends the control plane's machines, and workers that are newer than the "
            f"backup. That would destroy local volumes: {named(volumes)}. "
            + remedy("infra_restoreCluster")
        )
