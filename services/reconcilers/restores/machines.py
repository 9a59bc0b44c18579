"""Restores a managed cluster: ends its control plane, and founds it again on a new machine.

The usual reconcilers then add the other members of `HA`, and replace the workers that were ended.
"""

from collections.abc import Sequence
from dataclasses import replace

from adapters.bootstrap.receiver import Receiver
from adapters.kubernetes import KubeClient, segment
from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.built_clusters.cluster import Cluster
from entities.clusters.cluster import NETWORK_CHECK
from entities.errors import Conflict, InUse
from entities.machines.local_volumes import LOCAL_VOLUMES
from entities.machines.machine import CONTROL_PLANE_LABEL, PROVIDER_LABEL, Machine, Members
from entities.mirror.kinds import NODES
from entities.names import some_of
from entities.records.kind import NAME
from entities.records.status import CheckMeta
from entities.restores.machines import to_end
from entities.restores.restore import ClusterRestore
from services.built_clusters.pki import pki_of
from services.clouds.sites import sites_of
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import abandon, add_machine, control_plane_of, machines_of
from services.reconcilers.built_clusters.access import renew_access
from services.reconcilers.managed_clusters.provisioning import Provisioning
from services.reconcilers.restores.plane import LOAD, STOP, Snapshot, Step
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import (
    Outcome,
    Steps,
    StopStep,
    failed,
    outcome_of,
    passed,
    pending,
    running,
)
from services.restores.machines import require_all_recorded, require_endable

_MACHINES = CheckMeta(name="restoreMachines", title="Check the machines that will end")
_NETWORK = CheckMeta(name=NETWORK_CHECK, title="Build the network and the API endpoint")
_LAUNCH = CheckMeta(name="restoreLaunch", title="Launch a control-plane machine")
_START = CheckMeta(name="restoreStart", title="Start the control plane")
_NODES = CheckMeta(name="restoreNodes", title="Delete the nodes of machines that are gone")
_MAX_NAMED = 10
_CALL_SECONDS = 120


class MachinePlane:
    def __init__(
        self,
        connector: ClusterConnector,
        job: Job[Cluster],
        restore: ClusterRestore,
        snapshot: Snapshot,
    ) -> None:
        self._connector, self._store, self._job = connector, connector.store, job
        self._cluster, self._restore, self._snapshot = job.record, restore, snapshot

    def checks(self) -> Sequence[Step]:
        return [Step(_MACHINES, self._check_machines)]

    def steps(self) -> Sequence[Step]:
        return [
            Step(STOP, self._stop),
            Step(_NETWORK, self._network, is_once=False),
            Step(_LAUNCH, self._launch, is_once=False),
            Step(LOAD, self._load, is_once=False),
            Step(_START, self._start, is_once=False),
            Step(_NODES, self._delete_stale_nodes),
        ]

    async def has_state(self) -> bool:
        return Members(await control_plane_of(self._store, self._cluster)).can_have_quorum

    async def _check_machines(self) -> Outcome:
        try:
            await require_endable(self._connector, self._cluster, self._restore)
        except InUse as error:
            return failed(str(error), LOCAL_VOLUMES, permanent=True)
        except Conflict as error:
            return failed(str(error), "UNRECORDED_MACHINES", permanent=True)
        return passed()

    async def _stop(self) -> Outcome:
        ending = to_end(self._restore, await machines_of(self._store, self._cluster))

        async def abandon_all(tx: Store) -> None:
            for machine in ending:
                await abandon(tx, machine)

        if not ending:
            return passed()
        if not all(each.is_abandoned for each in ending):
            await self._job.act(abandon_all)
        outcomes = [outcome_of(each, _subject(each)) for each in ending if each.is_abandoned]
        names = some_of(sorted(each.metadata.name for each in ending), _MAX_NAMED)
        return next((each for each in outcomes if each.has_failed), running(f"Ending {names}."))

    async def _network(self) -> Outcome:
        cluster = self._cluster
        steps = Steps(cluster, cluster.status.check_list)
        outcome = await Provisioning(self._store, self._job, steps).network()
        renew_access(self._connector, cluster)
        return outcome

    async def _launch(self) -> Outcome:
        if not await control_plane_of(self._store, self._cluster):
            # The server's own database may have come from a backup since this was checked.
            await require_all_recorded(self._store, self._cluster)
            await self._job.publish()
            await self._job.act(self._add_founder)
        founder = await self._founder()
        return passed() if founder.secret_given_at else _progress(founder)

    async def _add_founder(self, tx: Store) -> None:
        cluster = self._cluster
        if not await control_plane_of(tx, cluster):
            spec = cluster.spec.control_plane.model_copy(update={"zone": cluster.spec.zones[0]})
            await add_machine(tx, cluster, spec, founds_cluster=True)

    async def _load(self) -> Outcome:
        """If a crash loses the machine's answer, its joining shows that it has the snapshot."""
        cluster, founder = self._cluster, await self._founder()
        if founder.joined_at or self._restore.sent_to == founder.metadata.name:
            return passed()
        assert cluster.endpoint
        pki = pki_of(self._connector.keys, cluster)
        async with Receiver(cluster.endpoint, pki, self._connector.egress) as receiver:
            if not await receiver.is_listening():
                return pending(f"Waiting for {founder.metadata.name} to ask for the snapshot.")
            async with self._snapshot() as snapshot:
                await receiver.send(snapshot)
        self._restore.sent_to = founder.metadata.name
        return passed()

    async def _start(self) -> Outcome:
        founder = await self._founder()
        return passed() if founder.joined_at else _progress(founder)

    async def _founder(self) -> Machine:
        """Since the old control plane has ended, there is at most one."""
        founder = next(iter(await control_plane_of(self._store, self._cluster)), None)
        if founder is None or founder.marked_for_deletion:
            raise StopStep(running("Waiting for a machine that failed to end."))
        if founder.is_broken:
            cause = outcome_of(founder, _subject(founder))
            again = "infra_restoreCluster" if founder.joined_at else "infra_retryCluster"
            outcome = failed(cause.message, cause.reason, permanent=True)
            outcome = outcome.followed_by(f"{again} starts again with a new machine.")
            raise StopStep(replace(outcome, culprit=founder.metadata.name))
        return founder

    async def _delete_stale_nodes(self) -> Outcome:
        cluster = self._cluster
        known = {each.metadata.name for each in await machines_of(self._store, cluster)}
        known |= {name for site in await sites_of(self._store, cluster) for name in site.unrecorded}
        async with self._connector.connect(cluster, _CALL_SECONDS) as kube:
            nodes = [
                value_at(each, NAME) async for each in kube.items(NODES.path) if _is_ours(each)
            ]
            for name in set(nodes) - known:
                await _delete_node(kube, name)
        return passed()


def _subject(machine: Machine) -> str:
    return f"The machine {machine.metadata.name}"


def _progress(machine: Machine) -> Outcome:
    outcome = outcome_of(machine, _subject(machine))
    return running(f"{_subject(machine)} is starting.") if outcome.has_passed else outcome


def _is_ours(node: Document) -> bool:
    """Somebody may have joined a machine of their own."""
    labels = value_at(node, "metadata.labels") or {}
    return PROVIDER_LABEL in labels or CONTROL_PLANE_LABEL in labels


async def _delete_node(kube: KubeClient, name: str) -> None:
    """With its pods, which Kubernetes would keep for a minute. kubeadm finds etcd's members by
    theirs."""
    on_node = {"fieldSelector": f"spec.nodeName={name}"}
    for pod in [each["metadata"] async for each in kube.items("/api/v1/pods", on_node)]:
        path = f"/api/v1/namespaces/{segment(pod['namespace'])}/pods/{segment(pod['name'])}"
        await kube.delete_if_present(path, {"gracePeriodSeconds": 0})
    await kube.delete_if_present(f"{NODES.path}/{segment(name)}")
