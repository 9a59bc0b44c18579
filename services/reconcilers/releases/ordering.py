"""A rollout waits for the release's dependencies, and an uninstall for its dependants.

Whoever holds the release's namespace reads a check's message, so only the detail says more about
a release in another namespace.
"""

from adapters.mongo.store import Store
from entities.base import now
from entities.names import some_of
from entities.records.status import CheckState
from entities.releases.dependencies import Peer
from entities.releases.release import HelmRelease
from entities.timing import TIMING
from services.reconcilers.releases.steps import ReleaseSteps
from services.reconcilers.runtime.steps import Outcome, passed, running, waiting
from services.releases.dependencies import dependants_of, peers_named

_LONGEST_PAUSE_SECONDS = 15
_UNKNOWN = "is not ready, or does not exist"


async def wait_for_turn(store: Store, release: HelmRelease, steps: ReleaseSteps) -> float | None:
    """For a rollout that has not begun. The pause before the next look, if it has to wait."""
    if steps.turn not in steps.names:
        return None
    look = _dependants if release.marked_for_deletion else _dependencies
    outcome = await look(store, release)
    steps.report(steps.turn, outcome)
    if outcome.state is not CheckState.RUNNING:
        return None
    waited = now() - (release.sync_status.sync_scheduled_at or release.update_time)
    return min(max(waited.total_seconds() / 10, TIMING.busy_poll), _LONGEST_PAUSE_SECONDS)


async def _dependencies(store: Store, release: HelmRelease) -> Outcome:
    if release.rollout.rollback_to:
        return passed("A rollback waits for no other release.")
    own = Peer.of(release.document())
    found = {it.name: it for it in await peers_named(store, release, own.depends_on)}
    plain, full = [], []
    for name in own.depends_on:
        peer = found.get(name)
        if peer is None or not own.needs(peer):
            plain.append(f"{name} {_UNKNOWN}")
            full += [f"{name} does not exist"] if own.groups is None else []
        elif peer.obstacle and peer.namespace == own.namespace:
            plain.append(f"{name} {peer.obstacle}")
        elif peer.obstacle:
            plain.append(f"{name} {_UNKNOWN}")
            full += [f"{name} {peer.obstacle}"] if own.sees(peer) else []
    if not plain:
        return passed()
    return running(f"Waiting for other releases: {'; '.join(plain)}.", "\n".join(full))


async def _dependants(store: Store, release: HelmRelease) -> Outcome:
    own = Peer.of(release.document())
    holding = [
        each
        for each in await dependants_of(store, release)
        if each.has_reached_cluster and (own.sees(each) or release.rollout.may_use_server_rights)
    ]
    if not holding:
        return waiting()
    near = some_of(sorted(each.name for each in holding if each.namespace == own.namespace))
    far = sorted(it.name for it in holding if it.namespace != own.namespace and own.sees(it))
    return running(
        f"Waiting for the releases that depend on it{near and f': {near}'}. Delete them, or take "
        "it out of their spec.dependsOn.",
        f"In other namespaces: {some_of(far)}" if far else "",
    )
