"""Runs a control plane as processes on the server's machine, listening on loopback."""

from collections.abc import Sequence

from adapters.hosted_processes import PORT_IN_USE, ProcessHost, Supervised
from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.errors import StartupError
from entities.hosted_clusters.cluster import PROCESS_CLUSTERS, Component, HostedCluster
from entities.hosted_clusters.components import Layout, Ports, define
from entities.hosted_clusters.pki import LOOPBACK, HostedPki
from entities.records.status import CheckMeta
from services.built_clusters.pki import hosted_pki_of
from services.hosted_clusters.hosting import NO_PROCESSES, PORT_FIELDS, ports_of
from services.reconcilers.hosted_clusters.runner import Exposure
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, failed, passed, running, waiting

_API = "api"
_PORT_NAMES = (_API, "etcd", "etcd-peer", "controllers", "scheduler")
_DATA_LOST = failed(
    "The cluster's etcd data is not in this server's data directory. It is not rebuilt, because "
    "it would come back empty. Restore a backup with infra_restoreCluster, put the folder hosted/ "
    "back, or delete the cluster.",
    "CONTROL_PLANE_LOST",
    permanent=True,
)


class ProcessRunner:
    further_steps: Sequence[CheckMeta] = ()
    busy_seconds = 0.2

    def __init__(self, store: Store, processes: ProcessHost, job: Job[HostedCluster]) -> None:
        self._store, self._host, self._cluster = store, processes, job.record

    async def __aenter__(self) -> None:
        """Holds no resources, because the processes outlive a pass."""

    async def __aexit__(self, *details: object) -> None:
        """See `__aenter__`."""

    async def expose(self) -> Exposure | Outcome:
        ports = self._ports() or await self._new_ports()
        return Exposure(LOOPBACK, ports[_API], ports)

    async def apply(self, step: str, pki: HostedPki) -> Outcome:
        cluster = self._cluster
        if not self._host.capacity:
            return failed(NO_PROCESSES, "UNSUPPORTED", permanent=True)
        if cluster.founded_at and not self._host.has_data(cluster.id):
            return _DATA_LOST
        spec = cluster.spec_for(step)
        definition = define(Component(step), spec, pki, self._layout())
        release = spec.version.removeprefix("v")
        return await self._outcome(await self._host.run(cluster.id, definition, release), pki)

    async def repair(self, step: str, pki: HostedPki) -> Outcome:
        """Only checks it: a restart would crash while the component before it is down."""
        if supervised := self._host.running(self._cluster.id, Component(step)):
            return await self._outcome(supervised, pki)
        return waiting()

    async def renew(self, step: str, pki: HostedPki) -> Outcome:
        """Only an upgrade changes processes, and it takes no step in a pause."""
        has_begun = self._cluster.founded_at and self._ports()
        return await (self.apply if has_begun else self.repair)(step, pki)

    async def start_etcd(self, keys: KeyRing) -> Outcome | None:
        """For a backup, after a restart of the server has ended it. None if it has no data."""
        cluster = self._cluster
        pki = hosted_pki_of(keys, cluster)
        if not (pki and cluster.status.hosted and self._host.has_data(cluster.id)):
            return None
        return await self.apply(Component.ETCD, pki)

    async def fetch(self) -> Outcome:
        try:
            await self._host.install(self._cluster.spec.version.removeprefix("v"))
        except StartupError as error:
            return failed(str(error), "INSTALL")
        return passed()

    async def remove(self) -> Outcome:
        await self._host.remove(self._cluster.id)
        return passed()

    def _ports(self) -> dict[str, int]:
        status = self._cluster.status.hosted
        return {each.name: each.port for each in status.ports} if status else {}

    async def _new_ports(self) -> dict[str, int]:
        taken = ports_of(await self._store.across_accounts(PROCESS_CLUSTERS, {}, PORT_FIELDS))
        chosen = self._host.choose_ports(self._cluster.id, len(_PORT_NAMES), taken)
        asked = self._cluster.spec.hosted.access.port
        return dict(zip(_PORT_NAMES, chosen, strict=True)) | ({_API: asked} if asked else {})

    def _layout(self) -> Layout:
        api, etcd, peer, controllers, scheduler = map(self._ports().__getitem__, _PORT_NAMES)
        return Layout(
            files=".",
            etcd_data=self._host.ETCD_DATA,
            listen=LOOPBACK,
            api_url=f"https://{LOOPBACK}:{api}",
            etcd_members={"local": LOOPBACK},
            own_member=("local", LOOPBACK),
            ports=Ports(api, etcd, peer, controllers, scheduler, etcd_health=None),
            elects_leaders=False,
        )

    async def _outcome(self, supervised: Supervised, pki: HostedPki) -> Outcome:
        is_etcd = supervised.definition.component is Component.ETCD
        authority = pki.authorities.etcd_ca if is_etcd else pki.authorities.server_ca
        if await supervised.answers(authority.certificate):
            return passed()
        program = supervised.program
        if problem := supervised.problem:
            outcome = failed(problem.message, problem.reason)
            if problem.reason == PORT_IN_USE:
                return outcome.followed_by(self._port_advice(supervised))
            return outcome
        if supervised.is_installed:
            return running(f"{program.executable} is starting.")
        return running(f"Installing {program.package} {program.version} from conda-forge.")

    def _port_advice(self, supervised: Supervised) -> str:
        if self._cluster.spec.hosted.access.port in supervised.definition.ports.values():
            return "Stop that program, or create the cluster with another hosted.access.port."
        return "Stop that program, or call infra_retryCluster to move to other ports."
