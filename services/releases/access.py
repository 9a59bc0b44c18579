"""Which releases a caller may read the secrets of, and change.

A release with more rights than a namespace's member is open to them because they can read and edit
it in the cluster anyway. That is not so where the server refuses to bind the namespace's members.
"""

from collections.abc import Sequence

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.releases.authority import (
    holds_groups,
    namespace_group,
    require_namespace,
    runs_with_more,
)
from entities.releases.release import DEFAULT_NAMESPACE, HelmRelease

_BOUND = "bindings.groups"


async def open_to(store: Store, caller: Caller, releases: Sequence[Document]) -> list[Document]:
    """It reads nothing for a caller who has the rights of them all."""
    own: list[Document] = []
    wider: list[Document] = []
    for each in releases:
        if caller.may(Action.READ_RELEASE_SECRETS, each["clusterName"], _namespace(each)):
            is_own = holds_groups(caller, each["clusterName"], value_at(each, "runsAs.groups"))
            (own if is_own else wider).append(each)
    if not wider:
        return own
    named = {NAME: In({each["clusterName"] for each in wider})}
    clusters = store.records(CLUSTERS, caller.whole_account)
    bound = {
        (value_at(cluster, NAME), group)
        for cluster in await clusters.documents(named, [NAME, _BOUND])
        for group in value_at(cluster, _BOUND) or ()
    }
    return own + [
        it for it in wider if (it["clusterName"], namespace_group(_namespace(it))) in bound
    ]


async def require_open(store: Store, caller: Caller, release: HelmRelease) -> None:
    require_namespace(caller, release)
    if not await open_to(store, caller, [release.document()]):
        raise runs_with_more(release, "the cluster does not bind the members of its namespace")


def _namespace(release: Document) -> str:
    return release["metadata"].get("namespace") or DEFAULT_NAMESPACE
