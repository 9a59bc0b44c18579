"""Deleting the records that a set applied before and no longer lists.

Each goes through its kind's own deletion, never forced or cascading, in the apply's transaction.
Only what the caller sees counts as the set's, so a prune tells nothing about hidden records.
"""

import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS, require_unprotected
from entities.errors import ApiError, Conflict, InUse, Unavailable, Unsupported
from entities.manifests.apply import ManifestsRequest, PlacedViolation
from entities.manifests.files import MAX_RECORDS
from entities.manifests.ownership import OWNERSHIPS, Ownership
from entities.manifests.plan import Identity, Plan, identity_of
from entities.manifests.pruning import Extent, PrunedRecord, PruneOutcome, mass_deletion
from entities.names import some_of
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME, NAME
from entities.registry import MANIFEST_KINDS, RecordKind
from entities.vpns.vpn import VPN_NAME
from services.backend import Backend
from services.hosted_clusters.hosting import require_no_guests
from services.manifests.ownership import Ownerships
from services.manifests.take_overs import OWNER_NAME, clusters_of_fleets, left_to_fleets
from services.records import records
from services.records.kinds import Removal, service_of

_NAMESPACE = "metadata.namespace"
_IN_A_CLUSTER = [kind.stored for kind in MANIFEST_KINDS if CLUSTER_NAME in kind.stored.key]


@dataclass(frozen=True)
class _Member:
    kind: RecordKind
    record: Document
    ownership: Ownership
    is_a_fleets: bool = False

    @cached_property
    def key(self) -> Document:
        return self.kind.stored.key_of(self.record)

    @cached_property
    def identity(self) -> Identity:
        return identity_of(self.kind, self.key)

    @property
    def needs(self) -> set[Identity]:
        named = MANIFEST_KINDS[self.kind].needs.items()
        return {identity_of(kind, {NAME: value_at(self.record, path)}) for path, kind in named}

    @property
    def is_going(self) -> bool:
        return bool(self.record["markedForDeletion"])

    @property
    def is_shared(self) -> bool:
        return self.is_a_fleets or len(self.ownership.sets) > 1

    def __str__(self) -> str:
        return self.kind.stored.describe(self.key)

    def reported(self, outcome: PruneOutcome, message: str | None = None) -> PrunedRecord:
        return PrunedRecord(
            kind=self.kind,
            name=self.identity[2],
            cluster_name=self.record.get(CLUSTER_NAME),
            global_vpn_name=self.key.get(VPN_NAME),
            outcome=outcome,
            message=message,
        )


@dataclass
class Pruned:
    records: list[PrunedRecord] = field(default_factory=list)
    violations: list[PlacedViolation] = field(default_factory=list)
    left: int = 0
    count: int = 0


class Pruning:
    def __init__(
        self,
        backend: Backend,
        caller: Caller,
        request: ManifestsRequest,
        plan: Plan,
        *,
        only_looks: bool = False,
    ) -> None:
        """With `only_looks` it writes nothing, and leaves out the checks that a deletion makes."""
        self._only_looks = only_looks
        self._backend, self._store, self._caller = backend, backend.store, caller
        self._request, self._set, self._plan = request, request.set or "", plan
        elsewhere = request.listed_elsewhere
        self._listed = {step.identity for step in plan.steps} | {
            identity_of(each.kind, each.key) for each in elsewhere
        }
        self._needed = {identity for step in plan.steps for _, identity in step.needs()} | {
            identity_of(CLUSTERS, {NAME: each.cluster_name}) for each in elsewhere
        }
        self._awaited = {
            identity: step
            for step in plan.steps
            if MANIFEST_KINDS[step.kind].follows
            for identity in step.mentions()
            if identity[0] is step.kind
        }
        self._doomed = self._whole = Extent(0, 0)
        self._unlisted: list[_Member] = []
        """Dependants first."""
        self._gone: set[Identity] = set()

    async def find(self) -> None:
        """Before the manifests are written, so that those of a wrong folder do not count."""
        members = await _members(self._store, self._caller, self._set)
        unlisted = [each for each in members if each.identity not in self._listed]
        releases = [each.record for each in unlisted if each.kind is RecordKind.HELM_RELEASE]
        left = await left_to_fleets(self._store, self._caller, self._plan, releases)
        self._unlisted = [replace(it, is_a_fleets=it.record["_id"] in left) for it in unlisted]
        if doomed := self._to_delete():
            present = [each for each in members if not each.is_going]
            fleets = [each.record for each in present if each.kind is RecordKind.FLEET_RELEASE]
            clusters = await clusters_of_fleets(self._store, self._caller, fleets)
            self._doomed, self._whole = _extent(doomed, clusters), _extent(present, clusters)

    async def lock(self) -> None:
        for each in self._due()[:MAX_RECORDS]:
            await self._store.records(each.kind.stored, self._caller.scope).set(each.key, {})

    async def prune(self, ownerships: Ownerships, deadline: float = math.inf) -> Pruned:
        """What it does not reach by `deadline` is left for the next call."""
        names, most = list(map(str, self._to_delete())), self._request.max_prune
        if fault := mass_deletion(self._set, names, self._doomed, self._whole, most):
            return Pruned(violations=[PlacedViolation("prune", fault)])
        due = self._due()
        result = Pruned(left=len(due), count=self._doomed.count)
        for member in due[:MAX_RECORDS]:
            if result.records and time.monotonic() > deadline:
                break
            result.left -= 1
            try:
                result.records.append(await self._prune(member, ownerships))
            except Unavailable:
                raise
            except ApiError as error:
                message = f"cannot delete the {member}. {error}"
                result.violations.append(PlacedViolation("prune", message, error.code))
        return result

    def _to_delete(self) -> list[_Member]:
        return [each for each in self._unlisted if not (each.is_going or each.is_shared)]

    def _due(self) -> list[_Member]:
        return [each for each in self._unlisted if not each.is_going][self._request.prune_offset :]

    async def _prune(self, member: _Member, ownerships: Ownerships) -> PrunedRecord:
        if member.is_shared:
            return self._leave(member, ownerships)
        if dependant := self._awaited.get(member.identity):
            # Its uninstall would wait for ever, and so would each upgrade of the other.
            raise Conflict(
                f"The manifest of {dependant.name!r} still names it in dependsOn. List it again, "
                "or take it out there."
            )
        is_cluster = member.identity[0] is RecordKind.CLUSTER
        if is_cluster and not self._request.prune_clusters:
            raise Conflict(
                "A cluster is pruned only with --prune-clusters (`pruneClusters`). List it again, "
                "or add that."
            )
        try:
            if is_cluster and (contents := await self._contents_going(member)):
                return member.reported(PruneOutcome.WAITING, f"after the {some_of(contents)}")
            return member.reported(await self._delete(member))
        except InUse:
            if not (users := self._going_users(member)):
                raise
            return member.reported(PruneOutcome.WAITING, f"after the {some_of(users)}")

    def _leave(self, member: _Member, ownerships: Ownerships) -> PrunedRecord:
        if not self._only_looks:
            # The least that lets a caller change anything where the record is.
            place = member.record.get(CLUSTER_NAME), value_at(member.record, _NAMESPACE)
            self._caller.require(Action.CHANGE_RELEASE, *place)
            ownerships.leave(member.ownership, self._set)
        if member.is_a_fleets:
            return member.reported(PruneOutcome.KEPT, "the fleet release of its name takes it over")
        others = [repr(each) for each in member.ownership.sets if each != self._set]
        return member.reported(PruneOutcome.KEPT, f"the set {some_of(others)} lists it")

    async def _delete(self, member: _Member) -> PruneOutcome:
        if (delete := service_of(member.kind).delete) is None:
            raise Unsupported("Its kind cannot be pruned. Delete it by name.")
        if self._only_looks:
            return PruneOutcome.DELETED
        # So that another set which lists it at this moment conflicts.
        entries = self._store.records(OWNERSHIPS, self._caller.whole_account)
        await entries.set({"_id": member.ownership.id}, {})
        await delete(Removal(self._backend, self._caller, member.key))
        stored = self._store.records(member.kind.stored, self._caller.scope)
        if await stored.documents(member.key, ["_id"]):
            return PruneOutcome.DELETING
        self._gone.add(member.identity)
        return PruneOutcome.DELETED

    def _going_users(self, member: _Member) -> list[str]:
        return [
            str(each)
            for each in self._unlisted
            if not (each.is_shared or each.identity in self._gone) and member.identity in each.needs
        ]

    async def _contents_going(self, member: _Member) -> list[str]:
        """A cluster's deletion would take its releases and pools along, whoever wants them, and
        leave nothing to uninstall the releases from. So those must be pruned too, and go first."""
        if not self._only_looks:
            self._caller.require(Action.CHANGE_CLUSTER, member.identity[2])
        elif self._caller.scope.reach:
            # The refusals name what may lie beyond a guest's grants.
            return []
        cluster = await records.load(self._store, self._caller, CLUSTERS, member.key)
        require_unprotected(cluster, "its manifest")
        if member.identity in self._needed:
            raise Conflict("Other manifests still name it.")
        doomed = {each.identity for each in self._unlisted if not each.is_shared}
        going: list[str] = []
        staying: list[str] = []
        for kind in _IN_A_CLUSTER:
            stored = self._store.records(kind, self._caller.whole_account)
            inside = {CLUSTER_NAME: cluster.metadata.name}
            for each in await stored.documents(inside, [*kind.key, "markedForDeletion"]):
                key = kind.key_of(each)
                goes = each["markedForDeletion"] or identity_of(kind, key) in doomed
                (going if goes else staying).append(f"{kind.noun} {key[NAME]!r}")
        if staying:
            raise Conflict(
                f"It has the {some_of(staying)}, which this set does not delete. "
                "Delete those first."
            )
        await require_no_guests(self._store, cluster)
        return going


def _extent(members: list[_Member], clusters: Counter[str]) -> Extent:
    return Extent(len(members), sum(max(1, clusters[each.record["_id"]]) for each in members))


async def _members(store: Store, caller: Caller, set_name: str) -> list[_Member]:
    """Dependants first."""
    entries: dict[str, dict[str, Ownership]] = defaultdict(dict)
    for entry in await store.records(OWNERSHIPS, caller.whole_account).all({"sets": set_name}):
        entries[entry.record_kind][entry.record_id] = entry
    members = []
    for kind, manifest in reversed(MANIFEST_KINDS.items()):
        if by_id := entries.get(kind):
            paths = {*kind.stored.key, *manifest.needs, _NAMESPACE, OWNER_NAME, "markedForDeletion"}
            stored = store.records(kind.stored, caller.scope)
            found = await stored.documents({"_id": In(by_id)}, paths)
            found.sort(key=lambda each: each["_id"], reverse=True)
            members += [_Member(kind, each, by_id[each["_id"]]) for each in found]
    return members
