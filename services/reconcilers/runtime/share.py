"""Which records of a kind this replica works on.

A record whose lease is held elsewhere is tried again when a survey of the leases shows it free.
Records that can move are also spread: a replica takes no more than its even share, and gives back
any beyond that. Replicas need not agree for that, as the leases alone keep them apart.
"""

import asyncio
import math
from dataclasses import dataclass, field

from adapters.mongo.reconciling.leases import Lease, Leases

MOVES_AT_ONCE = 50
"""For each survey. A record that moves is not worked on until another replica's next survey."""
_SURVEYS_LEFT_FREE = 2
_SURVEYS_WITHOUT_MOVES = 16


@dataclass(eq=False)
class LeaseState:
    """Whether one worker holds its record's lease, waits for it or is to give it up."""

    key: str
    is_movable: bool
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    lease: Lease | None = None
    is_waiting: bool = False
    is_urgent: bool = False
    """If set, its next attempt ignores this replica's share."""
    is_leaving: bool = False
    surveys_free: int = 0


class Share:
    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._states: set[LeaseState] = set()
        self._movable = 0
        self._taken: dict[LeaseState, None] = {}
        """The movable ones that are held or being asked for, oldest first."""
        self._moves_paused = 0

    def add(self, state: LeaseState) -> None:
        self._states.add(state)
        self._movable += state.is_movable

    async def remove(self, state: LeaseState) -> None:
        self._states.remove(state)
        self._movable -= state.is_movable
        await self.release(state)

    async def hold(self, state: LeaseState) -> Lease | None:
        """The lease, if this replica is to work on the record. Otherwise `wake` will be set."""
        is_urgent = state.is_urgent
        state.is_waiting, state.is_urgent, state.surveys_free = False, False, 0
        if state.is_leaving:
            await self.release(state)
        elif state.lease is None or state.lease.lost.is_set():
            state.lease = None
            self._taken.pop(state, None)
            if is_urgent or not state.is_movable or self._may_take(state):
                await self._take(state)
        state.is_waiting = state.lease is None
        return state.lease

    async def release(self, state: LeaseState) -> None:
        lease, state.lease, state.is_leaving = state.lease, None, False
        self._taken.pop(state, None)
        if lease:
            await self._leases.release(lease)

    def reconsider(self) -> None:
        """Rebalance, after each survey of the leases."""
        elsewhere, room = self._leases.held_elsewhere, self._room()
        free = [each for each in self._states if each.is_waiting and each.key not in elsewhere]
        for state in free:
            state.surveys_free += 1
            if state.is_movable and state.surveys_free > _SURVEYS_LEFT_FREE:
                # No replica with spare capacity takes it, so releasing more would not help.
                state.is_urgent, self._moves_paused = True, _SURVEYS_WITHOUT_MOVES
            if state.is_urgent or not state.is_movable or room > 0:
                state.wake.set()
        self._moves_paused = max(0, self._moves_paused - 1)
        if room < 0 and not self._moves_paused and len(free) <= MOVES_AT_ONCE:
            # The newest may not have been worked on yet.
            for state in list(self._taken)[max(room, -MOVES_AT_ONCE) :]:
                state.is_leaving = True
                state.wake.set()

    def _room(self) -> int:
        return math.ceil(self._movable / self._leases.replicas) - len(self._taken)

    def _may_take(self, state: LeaseState) -> bool:
        return self._room() > 0 and state.key not in self._leases.held_elsewhere

    async def _take(self, state: LeaseState) -> None:
        if state.is_movable:
            self._taken[state] = None
        try:
            state.lease = await self._leases.acquire(state.key)
        finally:
            if state.lease is None:
                self._taken.pop(state, None)
