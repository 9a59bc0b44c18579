"""What a restore needs of a control plane, whether machines, pods or processes run it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import IO, Protocol

from entities.records.status import CheckMeta
from services.reconcilers.runtime.steps import Outcome

Snapshot = Callable[[], AbstractAsyncContextManager[IO[bytes]]]
"""Opens the snapshot to restore: checked, and with its revision raised."""

STOP = CheckMeta(name="restoreStop", title="End the control plane")
LOAD = CheckMeta(name="restoreLoad", title="Load the snapshot")


@dataclass(frozen=True)
class Step:
    meta: CheckMeta
    run: Callable[[], Awaitable[Outcome]]
    is_once: bool = True
    """Whether passing is recorded. The others are run again on every pass."""


class Plane(Protocol):
    def checks(self) -> Sequence[Step]:
        """What must hold before anything is touched."""

    def steps(self) -> Sequence[Step]:
        """From the end of the old control plane, to where the usual reconciler can go on."""

    async def has_state(self) -> bool:
        """False once it is certain that there is nothing left to back up."""
