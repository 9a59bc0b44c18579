"""Keeps the JSON of listed records, so that an unchanged one is neither read nor encoded again."""

import hashlib
from collections.abc import Hashable

import orjson
from cachetools import LRUCache

from entities.base import Document
from entities.records.paging import REVISION
from schema.fast.shapes import Complete, Shape
from schema.fast.unrolled import unrolled
from schema.scalars import encoded

CACHE_BYTES = 32 * 2**20
_LARGEST_RECORD = CACHE_BYTES // 256
_BYTES_AROUND_AN_ENTRY = 600
UNROLL_AFTER = 500
"""Records. Unrolling a selection takes as long as copying 150."""

RenderedRecords = LRUCache[Hashable, tuple[int, orjson.Fragment, int]]
"""By selection, audience and id: the revision, its JSON, and the memory that the entry takes."""


def rendered_records() -> RenderedRecords:
    return LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry[2])


class Rendering:
    """One way of showing one type's records. Queries that select alike have equal digests."""

    def __init__(self, type_name: str, shape: Shape) -> None:
        self._shape, self._copies, self.is_warm = shape, 0, False
        self.copy_from: Complete = self._counted_copy
        self.fields = frozenset(each.name for each in shape.stored)
        self.digest = hashlib.sha256(orjson.dumps([type_name, _outline(shape)])).digest()

    def _counted_copy(self, document: Document) -> object:
        self._copies += 1
        if self._copies == UNROLL_AFTER:
            self.copy_from = unrolled(self._shape)
        return self._shape.copy_from(document)


class View:
    """A rendering for one audience: the `RecordView` that the lists ask for."""

    def __init__(self, rendering: Rendering, cache: RenderedRecords, audience: str) -> None:
        self._rendering, self._cache, self.fields = rendering, cache, rendering.fields
        self._prefix = rendering.digest + audience.encode()

    def __repr__(self) -> str:
        """Equal views have equal text, so that their pages are read together."""
        return f"View({self._prefix!r})"

    @property
    def is_warm(self) -> bool:
        return self._rendering.is_warm

    @is_warm.setter
    def is_warm(self, value: bool) -> None:
        self._rendering.is_warm = value

    def recall(self, document: Document) -> orjson.Fragment | None:
        try:
            revision, rendered, _ = self._cache[self._prefix, document["_id"]]
        except KeyError:
            return None
        return rendered if revision == document.get(REVISION) else None

    def render(self, document: Document) -> object:
        try:
            text = encoded(self._rendering.copy_from(document))
        except Exception:
            # The executor hits the same error, and reports it with its path.
            return document
        # orjson's result keeps its whole buffer.
        rendered = orjson.Fragment(bytes(memoryview(text)))
        if REVISION in document and len(text) <= _LARGEST_RECORD:
            size = len(text) + _BYTES_AROUND_AN_ENTRY
            self._cache[self._prefix, document["_id"]] = document[REVISION], rendered, size
        return rendered


def _outline(shape: Shape) -> list[object]:
    return [
        [
            key,
            selections[0].node.name.value,
            key in shape.children and _outline(shape.children[key]),
        ]
        for key, selections in shape.fields.items()
    ]
