"""What the machines of a control plane amount to, and what may safely be done with them."""

from collections import Counter
from collections.abc import Sequence

from entities.machines.machine import Machine, MachinePhase

_FINAL = (MachinePhase.FAILED, MachinePhase.LOST)


class Members:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self.all = [each for each in machines if each.is_control_plane]
        self.leaving = [each for each in self.all if each.marked_for_deletion]
        staying = [each for each in self.all if not each.marked_for_deletion]
        self.dead = [each for each in staying if each.phase in _FINAL]
        self.running = [each for each in staying if each.phase is MachinePhase.RUNNING]
        self.starting = [e for e in staying if e.phase not in (*_FINAL, MachinePhase.RUNNING)]
        self.unready = [each for each in self.running if each.unready_since]
        self._voters = sum(1 for each in staying if each.joined_at)

    @property
    def can_have_quorum(self) -> bool:
        """Once false for a cluster that was founded, no new machine brings its etcd back."""
        return len(self.running) * 2 > self._voters

    @property
    def has_quorum(self) -> bool:
        return (len(self.running) - len(self.unready)) * 2 > self._voters

    def emptiest(self, zones: Sequence[str]) -> str:
        used = Counter(each.spec.zone for each in self.all)
        return min(zones, key=lambda zone: used[zone])
