"""Tells an admission plugin that a cluster has left it, at least once."""

import asyncio
from functools import partial

import orjson

from adapters.system.tasks import Backoff
from entities.admission.plugin import REGISTRATIONS, PluginDown, PluginFault, Registration
from entities.clusters.cluster import CLUSTERS
from entities.timing import TIMING
from services.backend import Backend
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job

LONGEST_RETRY_SECONDS = 60.0


def registration_reconciler(backend: Backend) -> Reconciler[Registration]:
    reconcile = partial(_reconcile, backend)
    return Reconciler(
        REGISTRATIONS,
        reconcile,
        interruptible=True,
        follows={CLUSTERS: "clusterName"},
        keeps_lease=False,
    )


async def _reconcile(backend: Backend, job: Job[Registration]) -> float | None:
    registration = job.record
    name, account = registration.plugin_name, registration.account_name
    if name not in backend.admission.registered:
        # The registration is left for a server that has the plugin configured.
        return None
    using = {"_id": registration.cluster_id, "spec.plugins.name": name}
    clusters = backend.store.records(CLUSTERS, account)
    if found := await clusters.documents(using, ["markedForDeletion"]):
        return (
            TIMING.busy_poll
            if found[0]["markedForDeletion"]
            else TIMING.admission_registration_poll
        )
    await _deregister(backend, registration)
    # The plugin may have been added to the cluster again meanwhile.
    await job.forget(unless_changed=True)
    return None


async def _deregister(backend: Backend, registration: Registration) -> None:
    backoff = Backoff(longest=LONGEST_RETRY_SECONDS)
    while True:
        try:
            async with backend.admission.connect_in_background(
                registration.plugin_name
            ) as connection:
                return await connection.deregister(orjson.loads(registration.definition))
        except (PluginDown, PluginFault):
            await asyncio.sleep(backoff.next())
