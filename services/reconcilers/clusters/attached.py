"""Keeps an attached cluster mirrored, with its kubeconfig or through its agent."""

import asyncio
from functools import partial

from adapters.mongo.store import Store
from adapters.system.tasks import Backoff, race
from entities.agents.agent import AGENT_CONNECTIONS, UPGRADE_CHECK, AgentConnection, ClusterAgent
from entities.agents.bundle import AgentBundle
from entities.base import now
from entities.clusters.cluster import BYOKCluster
from entities.records.conditions import Above
from services.agents.sign_in import from_another_cluster
from services.agents.tunnels import NO_AGENT
from services.clusters.credentials import NOT_CONNECTED, ClusterConnector
from services.clusters.detaching import detach
from services.reconcilers.agents.upgrade import UPGRADE_STEP, upgrade_agent, upgraded_to
from services.reconcilers.mirror.findings import CONNECTION, MIRROR_STEPS
from services.reconcilers.mirror.reconcile import keep_mirrored
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, failed, passed, running, waiting

_POLL_SECONDS = 2


async def reconcile_attached(
    connector: ClusterConnector, agent_bundle: AgentBundle | None, job: Job[BYOKCluster]
) -> None:
    cluster = job.record
    if cluster.marked_for_deletion:
        await detach(connector, cluster)
    elif cluster.sealed and (access := connector.access(cluster)):
        await keep_mirrored(connector, job, Steps(cluster, MIRROR_STEPS), access)
    else:
        await _AgentCluster(connector, agent_bundle, job).run()


class _AgentCluster:
    """Restarts whenever a newer agent connects, so that it never waits out a back-off."""

    def __init__(
        self, connector: ClusterConnector, agent_bundle: AgentBundle | None, job: Job[BYOKCluster]
    ) -> None:
        self._connector, self._bundle = connector, agent_bundle
        self._job, self._cluster = job, job.record
        upgrade = self._cluster.agent_upgrade
        checks = (*MIRROR_STEPS, UPGRADE_STEP) if upgrade else MIRROR_STEPS
        self._steps = Steps(self._cluster, checks)
        if upgrade and upgrade.reached:
            self._steps.report(UPGRADE_CHECK, passed(upgraded_to(upgrade.reached)))
        elif upgrade:
            self._steps.report(UPGRADE_CHECK, running("Waiting for the agent."))

    async def run(self) -> None:
        while True:
            connection = await self._newest()
            if connection and not connection.refused:
                await self._note_arrival(connection)
                await race(
                    self._until_replaced(connection),
                    self._mirror(connection),
                    self._upgrade(connection),
                )
            else:
                await self._note_absence(connection)
                await self._until_replaced(connection)

    async def _note_arrival(self, connection: AgentConnection) -> None:
        self._cluster.through_agent = True
        self._cluster.agent = ClusterAgent(
            connected_at=connection.creation_time,
            version=connection.version,
            carries_upgrades=connection.carries_upgrades,
        )
        if not self._cluster.status.checks[CONNECTION].status:
            self._steps.report(CONNECTION, running("The agent has connected."))
        await self._job.publish()

    async def _note_absence(self, refused: AgentConnection | None) -> None:
        await self._job.background.stop()
        cluster, steps = self._cluster, self._steps
        for step in MIRROR_STEPS:
            if step.name != CONNECTION:
                steps.report(step.name, waiting())
        if cluster.agent:
            cluster.agent.connected = False
        if refused:
            steps.report(CONNECTION, failed(from_another_cluster(refused), "DIFFERENT_CLUSTER"))
        elif cluster.agent:
            steps.report(CONNECTION, failed(NO_AGENT, "NO_AGENT"))
        else:
            steps.report(CONNECTION, waiting(NOT_CONNECTED))
        await self._job.publish()

    async def _mirror(self, connection: AgentConnection) -> None:
        access = self._connector.tunnels.access(self._cluster)
        await keep_mirrored(self._connector, self._job, self._steps, access, tunnel=connection.id)

    async def _upgrade(self, connection: AgentConnection) -> None:
        await upgrade_agent(
            self._connector, self._bundle, self._job, self._steps, connection.version
        )
        await asyncio.Event().wait()

    async def _until_replaced(self, known: AgentConnection | None) -> None:
        backoff = Backoff(longest=_POLL_SECONDS, first=0.25)
        while True:
            await asyncio.sleep(backoff.next())
            newest = await self._newest()
            if (newest and newest.id) != (known and known.id):
                return

    async def _newest(self) -> AgentConnection | None:
        """An open tunnel if there is one, or else the record of a refused agent."""
        cluster = self._cluster
        stored = self._connector.store.records(AGENT_CONNECTIONS, cluster.account_name)
        live = await stored.all({"clusterId": cluster.id, "expiresAt": Above(now())})
        for each in live:
            # It connected before the cluster was pinned. Its next sign-in gets the reason.
            if not each.refused and cluster.cluster_uid not in (None, each.cluster_uid):
                each.refused = True
                await self._job.act(partial(_cut, each))
        return max(live, key=lambda each: (not each.refused, each.id), default=None)


async def _cut(connection: AgentConnection, tx: Store) -> None:
    await tx.records(AGENT_CONNECTIONS, connection.account_name).delete({"_id": connection.id})
