"""What a sealed value is bound to, and how a writer keeps a reseal that it has not seen."""

from typing import Any

from entities.base import Document
from entities.records.record import Sealed


def record_binding(account: str, record_id: str) -> str:
    return f"{account}/{record_id}"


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
