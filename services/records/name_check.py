"""Whether a name is free, and what to use if it is not."""

from typing import Any

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document, value_at
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput
from entities.names import MAX_NAME_LENGTH, is_name, similar_name
from entities.node_pools.pool import NODE_POOLS
from entities.records.conditions import In
from entities.records.kind import NAME, Kind
from entities.records.name_check import CheckNameAvailabilityOutput, ResType
from entities.releases.release import RELEASES
from entities.releases.spec import MAX_RELEASE_NAME_LENGTH
from entities.vpns.device import VPN_DEVICES
from entities.vpns.vpn import SYSTEM_DEVICES

_SUGGESTIONS = 3
_KINDS: dict[ResType, Kind[Any]] = {
    ResType.CLUSTER: CLUSTERS,
    ResType.BYOK_CLUSTER: CLUSTERS,
    ResType.GLOBAL_VPN_DEVICE: VPN_DEVICES,
    ResType.NODEPOOL: NODE_POOLS,
    ResType.PROVIDERSECRET: PROVIDER_SECRETS,
    ResType.HELM_RELEASE: RELEASES,
    ResType.CLUSTER_MANAGED_SERVICE: RELEASES,
}


async def check_name(
    store: Store, caller: Caller, res_type: ResType, name: str, cluster_name: str | None
) -> Document:
    kind, scope = _KINDS[res_type], {}
    # The question names no VPN, so a device's name is free when it is free in all of them.
    reserved = SYSTEM_DEVICES if kind is VPN_DEVICES else frozenset()
    if "clusterName" in kind.key:
        if not cluster_name:
            raise BadInput.at("clusterName", f"is required: a {kind.noun} is named per cluster")
        scope["clusterName"] = cluster_name

    async def free(names: set[str]) -> set[str]:
        where = {**scope, NAME: In(list(names))}
        taken = await store.records(kind, caller.scope).documents(where, [NAME])
        return names - reserved - {value_at(each, NAME) for each in taken}

    longest = MAX_RELEASE_NAME_LENGTH if kind is RELEASES else MAX_NAME_LENGTH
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
