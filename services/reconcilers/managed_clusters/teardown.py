"""Takes a cluster down from any state. Its record goes last, when the clouds hold nothing of it."""

from collections.abc import Iterable, Sequence
from functools import partial

from adapters.kubernetes import KubeClient, segment
from adapters.mongo.store import Store
from entities.base import seconds_since, value_at
from entities.built_clusters.cluster import Cluster, ClusterPhase
from entities.clouds.site import Site
from entities.errors import ApiError
from entities.machines.machine import Machine, Members
from entities.names import some_of
from entities.node_pools.pool import NODE_POOLS
from entities.records.record import SYSTEM
from entities.records.status import CheckMeta, CheckState, ReconciledRecord
from entities.timing import TIMING
from services.clouds.sites import sites_of
from services.clusters.credentials import ClusterConnector
from services.clusters.membership import purge
from services.machines.life_cycle import machines_of, retire
from services.reconcilers.built_clusters.access import renew_access
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, Steps, outcome_of, passed, running

_CALL_SECONDS = 20
_MAX_NAMED = 20
_SERVICES, _MACHINES, _SITES = "removeLoadBalancers", "removeMachines", "removeNetworks"
_STEPS = (
    CheckMeta(name=_SERVICES, title="Remove LoadBalancer Services"),
    CheckMeta(name=_MACHINES, title="Remove node pools and machines"),
    CheckMeta(name=_SITES, title="Remove networks and whatever else is tagged"),
)


class Teardown:
    def __init__(self, connector: ClusterConnector, job: Job[Cluster]) -> None:
        self._connector, self._store = connector, connector.store
        self._job, self._cluster = job, job.record

    async def step(self) -> float | None:
        cluster = self._cluster
        if not cluster.forgotten:
            renew_access(self._connector, cluster)
            steps = Steps(cluster, _STEPS)
            removals = {_SERVICES: self._services, _MACHINES: self._machines, _SITES: self._sites}
            for name, step in removals.items():
                outcome = await step()
                steps.report(name, outcome)
                if not outcome.has_passed:
                    cluster.status.enter(ClusterPhase.DELETING, outcome.message)
                    await self._job.publish()
                    return TIMING.busy_poll
        await purge(self._store, cluster)
        return None

    async def _services(self) -> Outcome:
        """Their controllers created cloud resources without our tags, and must remove them."""
        check = self._cluster.status.checks[_SERVICES]
        if check.status:
            return passed(check.message)
        if not Members(await machines_of(self._store, self._cluster)).can_have_quorum:
            return passed("There is no control plane to ask.")
        try:
            async with self._connector.connect(self._cluster, _CALL_SECONDS) as kube:
                if not (names := await _delete_load_balancers(kube)):
                    return passed()
            obstacle = f"These Services remain: {some_of(names, _MAX_NAMED)}."
        except ApiError as error:
            obstacle = str(error)
        except TimeoutError:
            obstacle = "The cluster does not answer."
        # A start that a wrong clock dated far ahead does not prolong the wait.
        waited = abs(seconds_since(check.started_at))
        if check.state is CheckState.RUNNING and waited > TIMING.load_balancer_removal:
            warning = "Load balancers that were made for Services may be left in the cloud."
            return passed(obstacle).followed_by(warning)
        return running(obstacle)

    async def _machines(self) -> Outcome:
        cluster = self._cluster
        pools = await self._store.records(NODE_POOLS, cluster.account_name).all(cluster.contents())
        if not all(pool.marked_for_deletion for pool in pools):
            await self._job.act(self._retire_pools)
        machines = await machines_of(self._store, cluster)
        await self._retire(machines)
        remaining = [
            *(f"node pool {each.metadata.name}" for each in pools),
            *(f"machine {each.metadata.name}" for each in machines),
        ]
        return _remaining(remaining, [*machines, *pools])

    async def _sites(self) -> Outcome:
        sites = await sites_of(self._store, self._cluster)
        await self._retire(sites)
        return _remaining([name for site in sites for name in _contents_of(site)], sites)

    async def _retire_pools(self, tx: Store) -> None:
        pools = tx.records(NODE_POOLS, self._cluster.account_name)
        for pool in await pools.all(self._cluster.contents() | {"markedForDeletion": False}):
            marked = pool.model_copy(update={"marked_for_deletion": True})
            await pools.save(pool, marked.revised(SYSTEM))

    async def _retire(self, records: Iterable[Machine | Site]) -> None:
        for record in records:
            if not record.marked_for_deletion:
                await self._job.act(partial(retire, record=record))


async def _delete_load_balancers(kube: KubeClient) -> list[str]:
    """Returns those that were still there."""
    found = []
    async for service in kube.items("/api/v1/services"):
        if value_at(service, "spec.type") != "LoadBalancer":
            continue
        namespace, name = service["metadata"]["namespace"], service["metadata"]["name"]
        found.append(f"{namespace}/{name}")
        if value_at(service, "metadata.deletionTimestamp"):
            continue
        services = f"/api/v1/namespaces/{segment(namespace)}/services"
        await kube.delete_if_present(f"{services}/{segment(name)}")
    return found


def _contents_of(site: Site) -> list[str]:
    return site.remains() or [f"the network in {site.place.region}"]


def _remaining(names: Sequence[str], records: Sequence[ReconciledRecord]) -> Outcome:
    if not names:
        return passed()
    remains = f"Still there: {some_of(names, _MAX_NAMED)}."
    for record in records:
        outcome = outcome_of(record, record.metadata.name)
        if record.marked_for_deletion and outcome.has_failed:
            return outcome.followed_by(remains)
    return running(remains)
