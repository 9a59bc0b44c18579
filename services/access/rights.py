"""Finding what a caller's grants give it at this moment."""

from dataclasses import replace

from adapters.mongo.store import Store
from entities.access.accounts import Role
from entities.access.grants import GRANTS
from entities.access.rules import Caller
from entities.clusters.cluster import CLUSTERS
from entities.records.conditions import In, any_of


async def with_grants(store: Store, caller: Caller) -> Caller:
    """No grant adds to the role of a member or an admin, so theirs cost no read."""
    if caller.role.includes(Role.MEMBER):
        return caller
    named = any_of({"spec.subjects": caller.author.user_id}, {"spec.groups": In(caller.groups)})
    found = await store.records(GRANTS, caller.whole_account).all(named)
    grants = [each for each in found if not each.has_expired()]
    if not grants:
        return replace(caller, rights=frozenset())
    clusters = store.records(CLUSTERS, caller.whole_account)
    rights = frozenset(
        right
        for each in await clusters.documents({}, ("metadata.name", "metadata.labels"))
        for grant in grants
        if grant.covers(each["metadata"]["name"], each["metadata"].get("labels"))
        for right in grant.rights_in(each["metadata"]["name"])
    )
    return replace(caller, rights=rights)
