"""Builds a managed cluster, keeps it up, and takes it down.

This reconciler never calls a cloud. It writes site and machine records, whose own reconcilers do,
and reports what they report.
"""

from adapters.mongo.store import Store
from adapters.system.tasks import race
from entities.built_clusters.cluster import Cluster
from entities.versions.table import VersionTable
from services.built_clusters.pki import backdate_authorities
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import machines_of
from services.reconcilers.built_clusters.access import stay_connected
from services.reconcilers.built_clusters.expiry import expire_if_due, expire_when_due
from services.reconcilers.managed_clusters.lifetime import follow_certificates
from services.reconcilers.managed_clusters.provisioning import STEPS, Provisioning
from services.reconcilers.managed_clusters.teardown import Teardown
from services.reconcilers.managed_clusters.upgrading import upgrade_steps
from services.reconcilers.mirror.findings import MIRROR_STEPS
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps


async def reconcile_managed(
    connector: ClusterConnector, versions: VersionTable, job: Job[Cluster]
) -> float | None:
    cluster = job.record
    if cluster.marked_for_deletion:
        return await Teardown(connector, job).step()
    if await expire_if_due(connector, job):
        return 0
    if not (cluster.founded_at or await _has_handed_out_keys(connector.store, cluster)):
        backdate_authorities(connector.keys, cluster)
        await job.publish()
    steps = Steps(cluster, (*STEPS, *upgrade_steps(cluster), *MIRROR_STEPS))
    provisioning = Provisioning(connector.store, job, steps)
    await race(
        provisioning.run(connector, versions),
        stay_connected(connector, job, steps, provisioning.has_endpoint, provisioning.is_booting),
        expire_when_due(connector, job),
        follow_certificates(connector, job),
    )
    return 0


async def _has_handed_out_keys(store: Store, cluster: Cluster) -> bool:
    machines = await machines_of(store, cluster, {"markedForDeletion": False})
    return any(each.holds_secret or each.secret_given_at for each in machines)
