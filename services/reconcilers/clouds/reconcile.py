"""Keeps a site's network, watches its instances for its machines, and sweeps it at the end."""

import math
from functools import partial

from entities.base import at_most_now
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clouds.site import SITES, Site
from entities.clusters.cluster import CLUSTERS
from entities.machines.machine import MachinePhase
from entities.records.kind import NAME
from entities.records.status import CheckMeta
from entities.timing import TIMING
from services.backend import Backend
from services.clouds.sites import sites_of
from services.machines.life_cycle import machines_of
from services.reconcilers.clouds import account, inventory, network, teardown
from services.reconcilers.clouds.context import SiteContext
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job, Superseded
from services.reconcilers.runtime.steps import Steps, passed

_ACCOUNT = CheckMeta(name="account", title="Sign in to the cloud")
_NETWORK = CheckMeta(name="network", title="Create the network")
_INSTANCES = CheckMeta(name="instances", title="List the instances")
_KEEPING = (
    _ACCOUNT,
    _NETWORK,
    CheckMeta(name="firewall", title="Set the firewall"),
    _INSTANCES,
    CheckMeta(name="routing", title="Route the endpoint"),
    CheckMeta(name="resources", title="List the cloud resources"),
)
_SHARING = (_ACCOUNT, _NETWORK)
_DELETING = (
    _ACCOUNT,
    _INSTANCES,
    CheckMeta(name="machines", title="Wait for the machines to end"),
    CheckMeta(name="sweep", title="Delete the cloud resources"),
)
_SETTLED = (MachinePhase.RUNNING, MachinePhase.FAILED, MachinePhase.LOST)


def site_reconciler(backend: Backend) -> Reconciler[Site]:
    reconcile = partial(_reconcile, backend)
    return Reconciler(SITES, reconcile, interruptible=False, follows={CLUSTERS: "clusterName"})


async def _reconcile(backend: Backend, job: Job[Site]) -> float | None:
    site, store = job.record, backend.store
    cluster = await store.records(MANAGED_CLUSTERS, site.account_name).get({"_id": site.cluster_id})
    if cluster is None:
        await job.forget()
        return None
    if cluster.paused or cluster.forgotten:
        return TIMING.machine_settled_poll
    site.built_at = at_most_now(site.built_at)
    checks = _DELETING if site.marked_for_deletion else _SHARING if site.shares else _KEEPING
    machines, sites = await machines_of(store, cluster), await sites_of(store, cluster)
    # After a move to another secret, the machines would not look like its own.
    if (site.id, site.record_version) not in {(it.id, it.record_version) for it in sites}:
        raise Superseded
    context = SiteContext(
        backend.cloud_sites, job, Steps(site, checks, job.memory), cluster, sites, machines
    )
    if not site.marked_for_deletion:
        await _keep(context)
    elif await _take_down(context):
        await job.forget()
        return None
    await job.publish()
    if not (site.marked_for_deletion or cluster.marked_for_deletion):
        await teardown.retire_if_unused(context)
    is_settled = site.status.is_ready and all(each.phase in _SETTLED for each in machines)
    return TIMING.machine_settled_poll if is_settled else TIMING.busy_poll


async def _keep(context: SiteContext) -> None:
    site, steps = context.site, context.steps
    if not await _signed_in(context):
        return
    if shared := site.shares:
        await steps.run("network", lambda: account.share_network(context, shared))
        return
    is_wanted = not context.cluster.marked_for_deletion
    if is_wanted and not steps.has_passed("network"):
        await steps.run("network", lambda: network.build(context), may_give_up=True)
    if (built := site.network) is None:
        return
    await inventory.observe(context)
    if not is_wanted or site.is_changing_endpoint:
        return
    rules, targets = await network.wanted_firewall(context), network.wanted_targets(context)
    await steps.run(
        "firewall",
        lambda: network.set_firewall(context, built, rules),
        inputs=(built, rules),
        rest=math.inf,
        may_give_up=True,
    )
    await steps.run(
        "routing",
        lambda: network.route(context, built, targets),
        inputs=(built, [each.id for each in targets]),
        rest=math.inf,
        may_give_up=True,
    )
    await context.job.publish()
    await inventory.list_resources(context)


async def _take_down(context: SiteContext) -> bool:
    site, steps = context.site, context.steps
    has_built = site.built_at is not None
    if has_built and not await _signed_in(context):
        return False
    if not await steps.run("machines", lambda: teardown.wait_for_machines(context)):
        if has_built:
            await inventory.observe(context)
        return False
    if has_built and not context.cluster.marked_for_deletion:
        # A sweep terminates every instance, so first check for unrecorded ones.
        if not await inventory.observe(context):
            return False
        await teardown.keep_for_unrecorded(context)
    steps.report("instances", passed())
    return await steps.run("sweep", lambda: teardown.sweep(context))


async def _signed_in(context: SiteContext) -> bool:
    """Asks the cloud once for each version of the secret."""
    secrets = context.cloud_sites.store.records(PROVIDER_SECRETS, context.site.account_name)
    version = await secrets.documents({NAME: context.site.place.secret_name}, ["recordVersion"])
    return await context.steps.run(
        "account", lambda: account.identify(context), inputs=version, rest=math.inf
    )
