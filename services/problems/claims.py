"""Tells a claim that waits for its first pod from one that should have a volume."""

from collections.abc import Mapping

from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.clusters.cluster import is_stale
from entities.mirror.storage_classes import STORAGE_CLASSES
from entities.problems.finding import Finding
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME, NAME

_MODE = "volumeBindingMode"


async def without_waiting_claims(
    store: Store, account: str, found: list[Finding], clusters: Mapping[str, Document]
) -> list[Finding]:
    """If such a claim has a pod that cannot be placed, the pod is the problem. The classes are
    read for the whole account, so that a namespace's holder gets the same verdict."""
    claims = [each for each in found if each.is_suspected and each.storage_class]
    if not claims:
        return found
    where = {
        CLUSTER_NAME: In({each.cluster_name for each in claims}),
        NAME: In({each.storage_class for each in claims}),
    }
    classes = await store.records(STORAGE_CLASSES, account).documents(where, [*where, _MODE])
    modes = {(each[CLUSTER_NAME], value_at(each, NAME)): each.get(_MODE) for each in classes}

    def may_wait(claim: Finding) -> bool:
        if (key := (claim.cluster_name, claim.storage_class)) in modes:
            return bool(modes[key] == "WaitForFirstConsumer")
        return is_stale(clusters.get(claim.cluster_name or "", {}), STORAGE_CLASSES.checks)

    waiting = {each.id for each in claims if may_wait(each)}
    return [each for each in found if each.id not in waiting]
