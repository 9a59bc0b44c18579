"""Decodes a reply one record at a time. A wide page decoded at once outgrows the CPU's caches."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import bson

from entities.base import Document

Consumer = Callable[[Document], None]
"""Takes a record, whose times are in UTC but may not say so."""


def consumed(batches: Iterable[bytes], consume: Consumer, sort_path: str) -> list[Document]:
    """Returns what each record's cursor needs."""
    kept, sort_field, decode = [], sort_path.partition(".")[0], bson.decode
    for batch in batches:
        start = 0
        while start < len(batch):
            end = start + int.from_bytes(batch[start : start + 4], "little")
            document: Document = decode(batch[start:end])
            consume(document)
            value = document.get(sort_field)
            if type(value) is datetime:
                value = value.replace(tzinfo=UTC)
            kept.append({sort_field: value, "_id": document["_id"]})
            start = end
    return kept
