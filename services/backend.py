"""Everything outside the process that the services work with."""

from dataclasses import dataclass, field
from datetime import timedelta

from adapters.admission import AdmissionPlugins
from adapters.catalogue import Catalogue
from adapters.cloud import Clouds
from adapters.helm import Helm
from adapters.hosted_processes import ProcessHost
from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.quotas import QuotasIn
from entities.agents.bundle import AgentBundle
from entities.egress import EgressPolicy
from entities.kubernetes.masking import Masking
from services.agents.tunnels import AgentTunnels
from services.installation.pause import PauseCheck
from services.records.feed import RecordFeed


@dataclass(frozen=True)
class Backend:
    store: Store
    keys: KeyRing
    installation_id: str
    egress: EgressPolicy
    clouds: Clouds
    helm: Helm
    catalogue: Catalogue
    admission: AdmissionPlugins
    processes: ProcessHost
    issuers: Issuers
    feed: RecordFeed
    tunnels: AgentTunnels
    agent_bundle: AgentBundle | None
    """None without an https address for agents to call."""
    hook_image: str
    event_retention: timedelta
    masking: Masking
    quotas: QuotasIn
    """For accounts without their own."""
    pause: PauseCheck = field(default_factory=PauseCheck)

    async def close(self) -> None:
        await self.tunnels.close()
        await self.feed.close()
        await self.admission.close()
        await self.processes.close()
