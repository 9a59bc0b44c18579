"""Reading the releases that one depends on, and refusing a cycle among them."""

from collections.abc import Collection

from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.rules import Caller
from entities.base import Document, value_at
from entities.errors import BadInput
from entities.names import some_of
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.releases.dependencies import DEPENDS_ON, PEER_PATHS, Peer
from entities.releases.release import RELEASES, HelmRelease

_MAX_NAMES = 10


async def peers_named(store: Store, release: HelmRelease, names: Collection[str]) -> list[Peer]:
    return await _peers(store, release, {NAME: In(names)})


async def dependants_of(store: Store, release: HelmRelease) -> list[Peer]:
    own = Peer.of(release.document())
    naming = await _peers(store, release, {DEPENDS_ON: own.name})
    return [each for each in naming if each.needs(own)]


async def refuse_cycle(
    tx: Store, caller: Caller, before: HelmRelease | None, after: HelmRelease
) -> None:
    """Other rights can bring a release within reach, and so close a cycle too."""
    names = after.spec.depends_on
    if not names or (before and (before.spec.depends_on, before.groups) == (names, after.groups)):
        return
    # Two changes could each add one half of a cycle.
    await take_lock(tx, f"release-dependencies/{after.cluster_id}")
    if (others := await _way_back(tx, after)) is None:
        return
    named = {"clusterName": after.cluster_name, NAME: In(others)}
    seen = await tx.records(RELEASES, caller.scope).documents(named, [NAME])
    visible = {value_at(each, NAME) for each in seen}
    through = some_of([repr(each) for each in others if each in visible], _MAX_NAMES)
    raise BadInput.at(
        f"release.{DEPENDS_ON}",
        f"makes a cycle: {after.metadata.name!r} would wait for itself"
        f"{through and f' through {through}'}; remove one of the dependencies",
    )


async def _way_back(store: Store, release: HelmRelease) -> list[str] | None:
    """The other releases of the shortest cycle through this one, in order."""
    own = Peer.of(release.document())
    # This spares a long chain, which is applied from its end, a walk for each of its releases.
    if not (own.needs(own) or await dependants_of(store, release)):
        return None
    ways: dict[str, list[str]] = {own.name: []}
    level = [own]
    while level:
        for each in level:
            if each.needs(own):
                return ways[each.name]
        names = {name for each in level for name in each.depends_on} - ways.keys()
        reached = []
        for peer in await peers_named(store, release, names) if names else ():
            if parent := next((each for each in level if each.needs(peer)), None):
                ways[peer.name] = [*ways[parent.name], peer.name]
                reached.append(peer)
        level = reached
    return None


async def _peers(store: Store, release: HelmRelease, where: Document) -> list[Peer]:
    releases = store.records(RELEASES, release.account_name)
    found = await releases.documents({"clusterName": release.cluster_name, **where}, PEER_PATHS)
    return [Peer.of(each) for each in found]
