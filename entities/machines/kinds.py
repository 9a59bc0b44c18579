"""The descriptor of machines."""

from entities.base import Document
from entities.machines.local_volumes import LOCAL_VOLUMES
from entities.machines.machine import MACHINES, MachinePhase
from entities.records.descriptor import PublicKind
from entities.records.readiness import WaitCheck, by_checks


def _is_final(machine: Document, check: WaitCheck) -> bool:
    is_final = machine["phase"] in (MachinePhase.FAILED, MachinePhase.LOST)
    return check.reason == LOCAL_VOLUMES or (is_final and not machine["markedForDeletion"])


MACHINE = PublicKind(MACHINES, by_checks(_is_final))
