"""Choosing the clusters of a new kubeconfig, and saying why one cannot work."""

from collections.abc import Sequence

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.bindings.status import BindingsState
from entities.clouds.providers import CloudProvider
from entities.clusters.cluster import CLUSTERS
from entities.errors import ApiError, Conflict, Forbidden, NotFound
from entities.kubeconfigs.credential import SkippedCluster
from entities.names import some_of
from entities.records.conditions import In
from entities.records.kind import NAME
from services.clusters.credentials import NOT_CONNECTED
from services.records import records

ONLY_OPERATORS = "It runs on the server's machine, so only operators get one."
_FIELDS = (
    *("id", "accountName", "recordVersion", NAME, "markedForDeletion", "throughAgent"),
    *("sealed.keyId", "foundedAt", "spec.cloudProvider", "spec.hosted.hostCluster"),
    *("bindings.state", "bindings.problems"),
)


async def named(store: Store, caller: Caller, names: Sequence[str]) -> list[Document]:
    for name in names:
        caller.impersonation_in(name)
    found = await _by_name(store, caller, {NAME: In(names)})
    for name in names:
        if name not in found:
            raise records.missing(CLUSTERS, caller.account, {NAME: name})
        if error := _obstacle(caller, found[name]):
            raise type(error)(f"There is no kubeconfig for cluster {name!r}. {error}")
    return list(found.values())


async def all_usable(store: Store, caller: Caller) -> tuple[list[Document], list[SkippedCluster]]:
    caller.require(Action.MUTATE)
    usable, skipped = [], []
    for name, cluster in (await _by_name(store, caller, {})).items():
        if not caller.scope.groups_in(name):
            continue
        if error := _obstacle(caller, cluster):
            skipped.append(SkippedCluster(cluster_name=name, reason=str(error)))
        else:
            usable.append(cluster)
    if not skipped and not usable:
        raise NotFound(f"{caller.author.user_name!r} has no cluster to use kubectl with.")
    if not usable:
        names, first = some_of([each.cluster_name for each in skipped]), skipped[0]
        raise Conflict(
            f"A kubeconfig works for none of {names}. {first.cluster_name}: {first.reason}"
        )
    return usable, skipped


def default_namespaces(caller: Caller, names: Sequence[str]) -> dict[str, str | None]:
    """For a caller who holds only namespaces of a cluster, or may change only those: the first."""
    held: dict[str, set[str]] = {}
    for right in caller.scope.rights:
        if right.namespace:
            held.setdefault(right.cluster, set()).add(right.namespace)

    def default(name: str) -> str | None:
        if caller.may(Action.CHANGE_RELEASE, name):
            return None
        ordered = sorted(held.get(name, ()))
        own = (each for each in ordered if caller.may(Action.CHANGE_RELEASE, name, each))
        return next(own, None) or next(iter(ordered), None)

    return {name: default(name) for name in names}


def not_up(name: str) -> str:
    return f"It is not up. Run `fleetgraph wait cluster/{name}` first."


async def _by_name(store: Store, caller: Caller, where: Document) -> dict[str, Document]:
    """A guest's scope would hide whether a cluster has credentials."""
    found = await store.records(CLUSTERS, caller.whole_account).documents(where, _FIELDS)
    return dict(sorted((value_at(each, NAME), each) for each in found))


def _obstacle(caller: Caller, cluster: Document) -> ApiError | None:
    provider = value_at(cluster, "spec.cloudProvider")
    is_local = provider == CloudProvider.HOSTED and not value_at(cluster, "spec.hosted.hostCluster")
    if is_local and not caller.may(Action.USE_PROCESS_CLUSTER):
        return Forbidden(ONLY_OPERATORS)
    if cluster["markedForDeletion"]:
        return Conflict("It is being deleted.")
    # Until its groups are bound, a new cluster refuses every request.
    if provider != CloudProvider.BYOK and not (
        cluster.get("foundedAt") and cluster.get("bindings")
    ):
        return Conflict(not_up(value_at(cluster, NAME)))
    if not (cluster.get("sealed") or cluster.get("throughAgent")):
        return Conflict(NOT_CONNECTED)
    if value_at(cluster, "bindings.state") == BindingsState.CANNOT_IMPERSONATE:
        return Conflict(cluster["bindings"]["problems"][0])
    return None
