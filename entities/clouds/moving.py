"""What becomes of a cluster's sites when a place takes another secret of the same account."""

from collections.abc import Sequence

from entities.clouds.cloud import Endpoint
from entities.clouds.site import Place, Site, site_name
from entities.errors import Conflict
from entities.records.record import SYSTEM, Metadata


def moved_place(place: Place, secret_name: str) -> Place:
    return place.model_copy(update={"secret_name": secret_name})


def moved_sites(
    sites: Sequence[Site], old: Place, secret_name: str, *, is_still_used: bool
) -> list[Site]:
    """The site that keeps a network is never dropped, so the network is never swept."""
    new, after = moved_place(old, secret_name), [each.model_copy(deep=True) for each in sites]
    source, target = (next((it for it in after if it.place == at), None) for at in (old, new))
    if source is None:
        return after
    for each in filter(None, (source, target)):
        _require_settled(each, source)
    if is_still_used:
        if target:
            _add_zones(target, source)
            return after
        return [*after, _sharing(source, new)]
    if target and source.shares:
        _add_zones(target, source)
        return [each for each in after if each is not source]
    if target:
        _add_zones(source, target)
    source.place, source.secret_version = new, None
    source.metadata.name = source.display_name = site_name(new)
    for each in after:
        if each.shares == old:
            each.shares = new
    return [each for each in after if each is not target]


def _require_settled(site: Site, source: Site) -> None:
    network = f"The network of the provider secret {site.place.secret_name!r}"
    if site.marked_for_deletion:
        raise Conflict(f"{network} is being deleted. Try again when it has gone.")
    if site.cloud_account is None:
        raise Conflict(f"{network} has not signed in yet. Try again when it has.")
    if site.cloud_account != source.cloud_account:
        raise Conflict(f"{network} is in {site.cloud_account}. Choose another secret.")


def _add_zones(site: Site, other: Site) -> None:
    site.zones = list(dict.fromkeys([*site.zones, *other.zones]))


def _sharing(source: Site, place: Place) -> Site:
    return Site(
        account_name=source.account_name,
        cluster_name=source.cluster_name,
        cluster_id=source.cluster_id,
        created_by=SYSTEM,
        display_name=site_name(place),
        metadata=Metadata(name=site_name(place)),
        place=place,
        cidr=source.cidr,
        zones=source.zones,
        endpoint=Endpoint.NONE,
        network=source.network,
        cloud_account=source.cloud_account,
        shares=source.shares or source.place,
    )
