"""Where sealed values are stored, what they are bound to, and how writes survive a rotation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from entities.base import Document
from entities.records.record import Sealed


def record_binding(account: str, record_id: str) -> str:
    return f"{account}/{record_id}"


def part_binding(name: str) -> Callable[[str, str], str]:
    return lambda account, record_id: f"{record_binding(account, record_id)}/{name}"


@dataclass(frozen=True)
class SealedPlace:
    collection: str
    path: str
    binding: Callable[[str, str], str]
    """From a record's account and id."""

    def describe(self, record_id: str) -> str:
        return f"{self.collection}/{record_id} ({self.path})"


def keeping_reseals(stored: Document, written: Document) -> Document:
    """`written`, with the stored form of each secret that a rotation has sealed again.

    A reconciler works on one copy of a record for days, and would put the old key's form back.
    """
    return {key: _kept(stored.get(key), value) for key, value in written.items()}


def _kept(stored: Any, written: Any) -> Any:
    if not (isinstance(stored, dict) and isinstance(written, dict)) or stored == written:
        return written
    if not isinstance(stored.get("origin"), bytes):
        return keeping_reseals(stored, written)
    return stored if Sealed.model_validate(written).identity == stored["origin"] else written
