"""Asks a cluster's admission plugins for their status.

This runs beside the cluster's own reconciler and shares its working copy, so the status has one
writer. A report is no reason to ask again, so a plugin that always says something new cannot
cause a loop.
"""

import asyncio
import time
from typing import Any

import structlog

from adapters.admission import AdmissionPlugins
from adapters.system.tasks import Backoff, race
from entities.admission.answers import PluginStatus, status_text
from entities.admission.definition import Definition
from entities.admission.plugin import PluginDown, PluginFault
from entities.built_clusters.cluster import BuiltCluster
from entities.timing import TIMING
from services.built_clusters.changes import builder_for
from services.reconcilers.runtime.job import Job

log = structlog.get_logger()


def drop_unused_reports(cluster: BuiltCluster) -> None:
    names = {use.name for use in cluster.spec.plugins}
    reports = (cluster.status.plugins or {}).items()
    cluster.status.plugins = {name: each for name, each in reports if name in names} or None


async def collect_reports(admission: AdmissionPlugins, job: Job[Any]) -> None:
    """Runs until cancelled. No plugin waits for another."""
    await race(*(_follow(admission, job, use.name) for use in job.record.spec.plugins))


async def _follow(admission: AdmissionPlugins, job: Job[BuiltCluster], name: str) -> None:
    cluster, backoff = (
        job.record,
        Backoff(longest=TIMING.admission_report_refresh, first=TIMING.admission_report_poll),
    )
    while True:
        seen = _state_of(cluster)
        report = await _ask(admission, cluster, name)
        cluster.status.plugins = (cluster.status.plugins or {}) | {name: report.document()}
        await job.publish()
        if report.error:
            await asyncio.sleep(backoff.next())
            continue
        backoff.reset()
        due = time.monotonic() + TIMING.admission_report_refresh
        while True:
            await asyncio.sleep(TIMING.admission_report_poll)
            if _state_of(cluster) != seen or time.monotonic() >= due:
                break


def _state_of(cluster: BuiltCluster) -> object:
    """The plugin is asked again whenever this value changes."""
    status = cluster.status
    return status.last_reconcile_time, status.phase, status.reason, cluster.kubernetes_version


async def _ask(admission: AdmissionPlugins, cluster: BuiltCluster, name: str) -> PluginStatus:
    """An empty answer, or none, leaves the last status in place."""
    last = PluginStatus.model_validate((cluster.status.plugins or {}).get(name, {})).text
    if (plugin := admission.registered.get(name)) is None:
        advice = "Remove it from spec.plugins."
        return PluginStatus(
            text=last, error=f"The admission plugin {name!r} is not registered. {advice}"
        )
    try:
        async with admission.connect_in_background(name) as connection:
            as_input = builder_for(cluster.spec.cloud_provider).as_input(cluster)
            answer = await connection.status(
                Definition.stored(cluster, as_input).document_for(plugin)
            )
        return PluginStatus(text=status_text(name, answer) if answer else last)
    except (PluginDown, PluginFault) as error:
        return PluginStatus(text=last, error=str(error))
    except Exception:
        # Raising would stop the cluster's own reconciler too.
        log.exception("asking an admission plugin failed", plugin=name, cluster=cluster.id)
        return PluginStatus(text=last, error=f"The admission plugin {name!r} could not be asked.")
