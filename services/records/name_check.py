"""Whether a name is free, and whether one that a deletion did not find is another record's.

Deleting what is gone answers true, so a mistaken name has to be refused.
"""

from adapters.mongo.store import Store
from entities.access.rules import Caller, Scope
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput
from entities.names import is_name, similar_name
from entities.records.conditions import In
from entities.records.descriptor import CheckNameAvailabilityOutput, ResType
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.releases.release import RELEASES

_SUGGESTIONS = 3
_KINDS = {name: kind.descriptor for kind in RecordKind for name in kind.descriptor.res_types}


async def check_name(
    store: Store, caller: Caller, res_type: ResType, name: str, cluster_name: str | None
) -> Document:
    descriptor, within = _KINDS[res_type], {}
    kind, longest = descriptor.stored, descriptor.max_name_length
    # The question names no VPN, so a device's name is free when it is free in all of them.
    if "clusterName" in kind.key:
        if not cluster_name:
            raise BadInput.at("clusterName", f"is required: a {kind.noun} is named per cluster")
        within["clusterName"] = cluster_name

    async def free(names: set[str]) -> set[str]:
        where = {**within, NAME: In(list(names))}
        taken = await store.records(kind, caller.scope).documents(where, [NAME])
        return names.difference(descriptor.reserved_names, (value_at(it, NAME) for it in taken))

    available = is_name(name) and len(name) <= longest and bool(await free({name}))
    suggested: set[str] = set()
    while not available and (lacking := _SUGGESTIONS - len(suggested)):
        fallback = kind.noun.replace(" ", "-").lower()
        similar = (similar_name(name[:200], fallback) for _ in range(lacking))
        suggested |= await free({_shortened(each, longest) for each in similar})
    answer = CheckNameAvailabilityOutput(result=available, suggested_names=sorted(suggested))
    return answer.document()


def _shortened(suggestion: str, longest: int) -> str:
    stem, _, suffix = suggestion.rpartition("-")
    return f"{stem[: longest - len(suffix) - 1].rstrip('-')}-{suffix}"


async def refuse_other_kind_of_cluster(tx: Store, scope: Scope, name: str, mutation: str) -> None:
    """For a name that no cluster of the mutation's own kind has."""
    if await tx.records(CLUSTERS, scope).documents({NAME: name}, [NAME], 1):
        raise BadInput.at(
            "name", f"is a cluster of another kind, and was not deleted; use {mutation}"
        )


async def refuse_helms_name(tx: Store, scope: Scope, cluster_name: str, name: str) -> None:
    """For a name that no release's record has."""
    where = {"clusterName": cluster_name, "spec.releaseName": name}
    if found := await tx.records(RELEASES, scope).documents(where, [NAME], 1):
        raise BadInput.at(
            "releaseName",
            f"is Helm's name for the release {found[0]['metadata']['name']!r}, which was not "
            "deleted; give that `metadata.name` instead",
        )
