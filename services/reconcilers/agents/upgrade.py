"""Replaces a cluster's agent with the one that this server hands out, through that agent."""

import asyncio
import time
from collections.abc import Collection

from adapters.kubernetes import Failure, KubeClient, KubeError, segment
from adapters.system.tasks import Backoff
from entities.agents.agent import UPGRADE_CHECK
from entities.agents.bundle import (
    CONFIG_MAPS,
    DEPLOYMENT,
    NAME,
    NAME_LABEL,
    NAMESPACE,
    VERSION_LABEL,
    AgentBundle,
)
from entities.clusters.cluster import BYOKCluster
from entities.errors import Unsupported
from entities.records.status import CheckMeta
from services.agents.setup import offered_bundle
from services.clusters.credentials import ClusterConnector
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, failed, passed, running
from services.reconcilers.workloads.pod_diagnosis import pod_problems

UPGRADE_STEP = CheckMeta(name=UPGRADE_CHECK, title="Upgrade the agent")

_CONNECT_SECONDS = 300
_NOT_OURS = (
    f"The cluster has no Deployment {NAMESPACE}/{NAME}, so its agent was not installed by the "
    "setup commands. Upgrade it the way it was installed."
)


async def upgrade_agent(
    connector: ClusterConnector,
    agent_bundle: AgentBundle | None,
    job: Job[BYOKCluster],
    steps: Steps,
    current: str,
) -> None:
    """Returns when no upgrade is left to do. The caller starts it anew for each new agent."""
    upgrade = job.record.agent_upgrade
    if upgrade is None or upgrade.reached:
        return None
    backoff = Backoff(longest=30)
    while True:
        try:
            bundle = offered_bundle(agent_bundle)
            async with KubeClient(connector.tunnels.access(job.record), connector.egress) as kube:
                await _apply(kube, bundle, current)
                if current != bundle.version:
                    await _report_until_replaced(kube, job, steps, bundle.version)
            upgrade.reached = current
            steps.report(UPGRADE_CHECK, passed(upgraded_to(current)))
            return await job.publish()
        except Unsupported as error:
            steps.report(UPGRADE_CHECK, failed(str(error), error.code))
        except KubeError as error:
            if error.failure is Failure.CONNECTION:
                steps.report(UPGRADE_CHECK, running("Waiting for the cluster to answer again."))
            else:
                steps.report(
                    UPGRADE_CHECK, failed(f"The agent was not upgraded: {error}.", error.failure)
                )
        await job.publish()
        await asyncio.sleep(backoff.next())


def upgraded_to(version: str) -> str:
    return f"The agent was upgraded to version {version}."


async def _apply(kube: KubeClient, bundle: AgentBundle, current: str) -> None:
    if await kube.find(DEPLOYMENT) is None:
        if current == bundle.version:
            return
        raise Unsupported(_NOT_OURS)
    for path, wanted in bundle.objects.items():
        await kube.apply(path, wanted)
    await _prune(kube, keeping={bundle.version, current})


async def _prune(kube: KubeClient, keeping: Collection[str]) -> None:
    selector = f"{NAME_LABEL}={NAME},{VERSION_LABEL},{VERSION_LABEL} notin ({','.join(keeping)})"
    async for each in kube.items(CONFIG_MAPS, {"labelSelector": selector}):
        await kube.delete_if_present(f"{CONFIG_MAPS}/{segment(each['metadata']['name'])}")


async def _report_until_replaced(
    kube: KubeClient, job: Job[BYOKCluster], steps: Steps, version: str
) -> None:
    started, backoff = time.monotonic(), Backoff(longest=10, first=1)
    while True:
        problem = await _problem(kube, version)
        if not problem and time.monotonic() - started > _CONNECT_SECONDS:
            problem = f"read the log of its pod in the namespace {NAMESPACE}"
        if problem:
            error = f"Version {version} has not connected, so the old agent stays on: {problem}"
            steps.report(UPGRADE_CHECK, failed(error, "NOT_READY"))
        else:
            steps.report(UPGRADE_CHECK, running(f"Waiting for version {version} to connect."))
        await job.publish()
        await asyncio.sleep(backoff.next())


async def _problem(kube: KubeClient, version: str) -> str | None:
    selector = {"labelSelector": f"{NAME_LABEL}={NAME},{VERSION_LABEL}={version}"}
    pods = kube.items(f"/api/v1/namespaces/{NAMESPACE}/pods", selector)
    problems = [each async for pod in pods for each in pod_problems(pod)]
    return problems[0] if problems else None
