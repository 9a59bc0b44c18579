"""Finding what a caller's grants give it at this moment.

That takes one round trip, which reads the versions of the account's grants and of its clusters'
labels. The rest is cached for as long as those stay the same.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from adapters.mongo.derived import versions
from adapters.mongo.store import Store
from entities.access.coverage import Coverage
from entities.access.grant_inputs import issuer_of
from entities.access.grants import GRANTS, Grant, Right
from entities.access.hosts import COVERAGE_PATHS
from entities.access.issuers import is_email
from entities.access.rules import Caller
from entities.base import Document, now
from entities.clusters.cluster import CLUSTERS
from entities.records.conditions import In, any_of
from entities.records.kind import Kind

_READ: dict[Kind[Any], tuple[str, ...]] = {GRANTS: ("spec", "expiresAt"), CLUSTERS: COVERAGE_PATHS}


async def with_grants(store: Store, caller: Caller) -> Caller:
    state = await GrantState.read_for(store, caller)
    return await state.applied_to(caller) if state else caller


@dataclass(frozen=True)
class GrantState:
    """An account's grants and clusters, no older than the call of `read`."""

    store: Store
    account: str
    grants_version: object
    clusters_version: object

    @classmethod
    async def read(cls, store: Store, account: str) -> Self:
        return cls(store, account, *await versions(store, account, _READ))

    @classmethod
    async def read_for(cls, store: Store, caller: Caller) -> Self | None:
        """A member, an admin, or a viewer's token that no grant has named costs no read."""
        token = caller.token
        if caller.outranks_grants or (token and token.tracks_grants and not token.was_granted):
            return None
        return await cls.read(store, caller.whole_account)

    async def applied_to(self, caller: Caller) -> Caller:
        return replace(caller, rights=await self.rights_of(await self.held_by(caller)))

    async def held_by(self, caller: Caller) -> list[Grant]:
        """Those that have not expired."""
        key = "grants", self.account, caller.author.user_id, caller.subjects, caller.groups
        named = await self.store.derived.get(
            key,
            self.grants_version,
            lambda: self.store.records(GRANTS, self.account).all(_naming(caller)),
        )
        moment = now()
        return [each for each in named if not each.has_expired(moment)]

    async def rights_of(self, grants: list[Grant]) -> frozenset[Right]:
        if not grants:
            return frozenset()

        async def work_out() -> frozenset[Right]:
            return (await self.coverage()).rights_of(grants)

        key = "rights", frozenset((each.id, each.record_version) for each in grants)
        return await self.store.derived.get(key, self.clusters_version, work_out)

    async def coverage(self) -> Coverage:
        async def load() -> Coverage:
            clusters = self.store.records(CLUSTERS, self.account)
            return Coverage(await clusters.documents({}, COVERAGE_PATHS))

        return await self.store.derived.get(("coverage", self.account), self.clusters_version, load)


def _naming(caller: Caller) -> Document:
    """Groups and addresses mean something only at the issuer that a grant is for."""
    if (issuer := issuer_of(caller.author.user_id)) is None:
        return {"spec.subjects": caller.author.user_id}
    addresses = set(filter(is_email, caller.subjects))
    return any_of(
        {"spec.subjects": In(caller.subjects - addresses)},
        {"spec.subjects": In(addresses), "spec.issuer": issuer},
        {"spec.groups": In(caller.groups), "spec.issuer": issuer},
    )
