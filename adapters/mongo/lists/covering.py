"""The index for a query that passes over all its matches: one whose keys answer it, if any does."""

from collections.abc import Collection
from functools import lru_cache
from itertools import takewhile
from typing import Any

from adapters.mongo.lists.scans import list_indexes
from entities.records.kind import Kind


@lru_cache(maxsize=4096)
def covering_index(
    kind: Kind[Any], fixed: frozenset[str], read: frozenset[str], order: str = "_id"
) -> str:
    """`fixed` are the paths that the query holds to a few values, and `read` all that it uses."""
    indexes = list_indexes(kind) | {("accountName", *each) for each in kind.lookups}

    def merit(paths: tuple[str, ...]) -> tuple[object, ...]:
        rest = _after_fixed(paths, fixed)
        place_of_order = rest.index(order) if order in rest else len(rest)
        narrowing = len(fixed.intersection(paths)), len(paths) - len(rest)
        return read <= set(paths), narrowing, -place_of_order, -len(paths), paths

    return "_".join(f"{path}_1" for path in max(indexes, key=merit))


def _after_fixed(paths: tuple[str, ...], fixed: Collection[str]) -> tuple[str, ...]:
    return paths[len([*takewhile(lambda path: path in fixed, paths)]) :]
