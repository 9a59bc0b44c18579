"""What every migration is given besides the store."""

from dataclasses import dataclass

from adapters.keys.ring import KeyRing
from entities.kubernetes.masking import Masking


@dataclass(frozen=True)
class MigrationInputs:
    keys: KeyRing
    masking: Masking
