"""The indexes that lists are read from, and which of them serves a query.

The choice is made here and sent as a hint. MongoDB's planner would rather sort what a filter
finds, and races a dozen plans through a third of the collection when the filter finds nothing.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from entities.records.kind import LABEL_TERMS, NAME, Kind


@dataclass(frozen=True)
class ListIndex:
    name: str
    filter_path: str | None
    """The filtered path that comes before the order in it, if there is one."""


def list_indexes(kind: Kind[Any]) -> set[tuple[str, ...]]:
    return {_paths(kind, scope, order) for scope in kind.scopes for order in kind.orders.values()}


@lru_cache(maxsize=4096)
def index_for(
    kind: Kind[Any], order: str, fixed: tuple[str, ...], filtered: tuple[str, ...]
) -> ListIndex:
    """The index that uses the most of a list's `fixed` paths, and one `filtered` path if it can."""
    lacking = {scope: [path for path in scope if path not in fixed] for scope in kind.scopes}
    usable = [
        scope
        for scope, paths in lacking.items()
        if not paths or (len(paths) == 1 and paths[0] in filtered and paths[0] != order)
    ]
    best = max(usable, key=lambda scope: (len(scope) - len(lacking[scope]), len(scope)))
    name = "_".join(f"{path}_1" for path in _paths(kind, best, order))
    return ListIndex(name, next(iter(lacking[best]), None))


def _paths(kind: Kind[Any], scope: tuple[str, ...], order: str) -> tuple[str, ...]:
    # With the name last, a search by name reads no record that it does not return.
    name = (NAME,) if kind.name_path == NAME and LABEL_TERMS not in scope else ()
    return tuple(dict.fromkeys(("accountName", *scope, order, "_id", *name)))
