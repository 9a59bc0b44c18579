"""Which cloud account a site is in, and whether another site of its cluster is there already.

Two secrets may lead to one account. Resources are found by the cluster's tags, so two sites there
would adopt and sweep each other's. The first keeps the network, and a later one only shares it.
"""

from adapters.mongo.store import Store
from entities.base import Document
from entities.clouds.site import SITES, Place, Site, site_at
from services.clouds.sites import (
    account_of,
    ensure_site,
    hold_sites,
    require_same_account,
    secret_at,
)
from services.reconcilers.clouds.context import SiteContext
from services.reconcilers.runtime.steps import Outcome, StopStep, passed, running


async def identify(context: SiteContext) -> Outcome:
    site = context.site
    if site.cloud_account is None and _waits_for_home(context):
        return running("Waiting for the control plane's site to sign in.")
    secret = await secret_at(context.cloud_sites.store, site.account_name, site.place)
    found = await account_of(context.cloud_sites.clouds, secret).id()
    if site.cloud_account is None:
        site.shares = await context.job.write(lambda tx: _claim(tx, context, found))
        site.cloud_account = found
    require_same_account(site, found)
    site.secret_version = secret.record_version
    return passed(f"In {found}.")


async def share_network(context: SiteContext, place: Place) -> Outcome:
    keeper = site_at(context.sites, place)
    if keeper is None or not set(context.site.zones) <= set(keeper.zones):
        await context.job.write(
            lambda tx: ensure_site(tx, context.cluster, place, context.site.zones)
        )
    if not (keeper and keeper.network):
        return running(f"Waiting for the network of the provider secret {place.secret_name!r}.")
    context.site.network = keeper.network
    return passed(f"It shares the network of the provider secret {place.secret_name!r}.")


def _waits_for_home(context: SiteContext) -> bool:
    """The site with the endpoint must own its network, and never share another site's."""
    home = site_at(context.sites, context.cluster.place())
    is_near = not context.is_home and _same_region(context.site.place, context.cluster.place())
    return is_near and not (home and home.cloud_account)


async def _claim(tx: Store, context: SiteContext, account: str) -> Place | None:
    site = context.site
    keeper = next(
        (each for each in await hold_sites(tx, context.cluster) if _keeps(each, site, account)),
        None,
    )
    if keeper and keeper.marked_for_deletion:
        raise StopStep(running(f"Waiting for the old network in {account} to be deleted."))
    claim: Document = {"cloudAccount": account}
    if keeper:
        claim["shares"] = keeper.place.document()
    await tx.records(SITES, site.account_name).set({"_id": site.id}, claim)
    return keeper.place if keeper else None


def _keeps(other: Site, site: Site, account: str) -> bool:
    return (
        other.id != site.id
        and other.shares is None
        and other.cloud_account == account
        and _same_region(other.place, site.place)
    )


def _same_region(one: Place, other: Place) -> bool:
    return (one.provider, one.region) == (other.provider, other.region)
