"""Which records of a kind this replica works on.

A record whose lease is held elsewhere is tried again when a survey of the leases shows it free.
Records that can move are also spread: a replica takes no more than its even share, and gives back
what it has too many. Replicas need not agree for that, as the leases alone keep them apart.
"""

import asyncio
import math
from dataclasses import dataclass, field

from adapters.mongo.reconciling.leases import Lease, Leases

MOVES_AT_ONCE = 50
"""For each survey. A record that moves is not worked on until another replica's next survey."""
_SURVEYS_LEFT_FREE = 2
_SURVEYS_OF_CALM = 16


@dataclass(eq=False)
class Claim:
    """One worker's standing with its record's lease."""

    key: str
    is_movable: bool
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    lease: Lease | None = None
    is_waiting: bool = False
    is_urgent: bool = False
    """Its next attempt disregards the share."""
    is_leaving: bool = False
    surveys_free: int = 0


class Share:
    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._claims: set[Claim] = set()
        self._movable = 0
        self._taken: dict[Claim, None] = {}
        """The movable ones that are held or being asked for, oldest first."""
        self._calm_for = 0

    def add(self, claim: Claim) -> None:
        self._claims.add(claim)
        self._movable += claim.is_movable

    async def remove(self, claim: Claim) -> None:
        self._claims.remove(claim)
        self._movable -= claim.is_movable
        await self.release(claim)

    async def hold(self, claim: Claim) -> Lease | None:
        """The lease, if this replica is to work on the record. Otherwise `wake` will be set."""
        is_urgent = claim.is_urgent
        claim.is_waiting, claim.is_urgent, claim.surveys_free = False, False, 0
        if claim.is_leaving:
            await self.release(claim)
        elif claim.lease is None or claim.lease.lost.is_set():
            claim.lease = None
            self._taken.pop(claim, None)
            if is_urgent or not claim.is_movable or self._may_take(claim):
                await self._take(claim)
        claim.is_waiting = claim.lease is None
        return claim.lease

    async def release(self, claim: Claim) -> None:
        lease, claim.lease, claim.is_leaving = claim.lease, None, False
        self._taken.pop(claim, None)
        if lease:
            await self._leases.release(lease)

    def reconsider(self) -> None:
        """After each survey."""
        elsewhere, room = self._leases.held_elsewhere, self._room()
        free = [each for each in self._claims if each.is_waiting and each.key not in elsewhere]
        for claim in free:
            claim.surveys_free += 1
            if claim.is_movable and claim.surveys_free > _SURVEYS_LEFT_FREE:
                # Whoever has room is not taking it, so giving more back would not help either.
                claim.is_urgent, self._calm_for = True, _SURVEYS_OF_CALM
            if claim.is_urgent or not claim.is_movable or room > 0:
                claim.wake.set()
        self._calm_for = max(0, self._calm_for - 1)
        if room < 0 and not self._calm_for and len(free) <= MOVES_AT_ONCE:
            # The newest may not have been worked on yet.
            for claim in list(self._taken)[max(room, -MOVES_AT_ONCE) :]:
                claim.is_leaving = True
                claim.wake.set()

    def _room(self) -> int:
        return math.ceil(self._movable / self._leases.replicas) - len(self._taken)

    def _may_take(self, claim: Claim) -> bool:
        return self._room() > 0 and claim.key not in self._leases.held_elsewhere

    async def _take(self, claim: Claim) -> None:
        if claim.is_movable:
            self._taken[claim] = None
        try:
            claim.lease = await self._leases.acquire(claim.key)
        finally:
            if claim.lease is None:
                self._taken.pop(claim, None)
