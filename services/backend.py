"""The wiring of a process. Only entry points take it; the code below them takes its parts.

`replace(backend, store=tx)` moves all work into a transaction, that of the collaborators too.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from adapters.admission import AdmissionPlugins
from adapters.etcd.scratch import LocalEtcd
from adapters.hosted_processes import ProcessHost
from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.quotas import QuotasIn
from entities.agents.bundle import AgentBundle
from entities.versions.table import VersionTable
from services.access.authentication import Authenticator
from services.clouds.sites import CloudSites
from services.cluster_backups.storage import BackupStorage
from services.clusters.credentials import ClusterConnector
from services.records.feed import RecordFeed
from services.releases.charts import Charts


@dataclass(frozen=True)
class Backend:
    store: Store
    keys: KeyRing
    connector: ClusterConnector
    cloud_sites: CloudSites
    charts: Charts
    authenticator: Authenticator
    admission: AdmissionPlugins
    processes: ProcessHost
    versions: VersionTable
    backup_storage: BackupStorage
    local_etcd: LocalEtcd
    feed: RecordFeed
    agent_bundle: AgentBundle | None
    """None without an https address for agents to call."""
    event_retention: timedelta
    quotas: QuotasIn
    """For accounts without their own."""

    def __post_init__(self) -> None:
        """Binds the collaborators to `store`, so that none works outside its transaction."""
        for name in ("connector", "cloud_sites", "charts", "authenticator", "backup_storage"):
            object.__setattr__(self, name, replace(getattr(self, name), store=self.store))

    async def close(self) -> None:
        await self.connector.tunnels.close()
        await self.feed.close()
        await self.admission.close()
        await self.processes.close()
