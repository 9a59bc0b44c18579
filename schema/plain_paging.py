"""Relay's four paging arguments, which every field with `pagination` also takes on their own.

They are moved into `pagination` before it is validated, so resolvers know only that.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from entities.base import Document, Model
from entities.errors import BadInput, Violation
from entities.records.paging import DEFAULT_PAGE_SIZE

PAGINATION, ITS_OTHER_NAME = "pagination", "pq"
Start = Callable[[Any, Any, Document], Any]
"""Takes a field's parent, its info, and the arguments that are not null."""


class PlainPaging(Model):
    first: int | None = None
    """Take this many records from the start, up to 1,000."""
    after: str | None = None
    """Start after this cursor."""
    last: int | None = None
    """Take this many records from the end, up to 1,000."""
    before: str | None = None
    """End before this cursor."""


PLAIN = tuple(PlainPaging.model_fields)
_MIXED = "cannot be combined with the plain {}; give only orderBy and sortDirection in {}"


def with_plain_paging(start: Start) -> Start:
    def start_with_pagination(parent: Any, info: Any, given: Document) -> Any:
        if not (plain := {name: given[name] for name in PLAIN if name in given}):
            return start(parent, info, given)
        argument = ITS_OTHER_NAME if ITS_OTHER_NAME in given else PAGINATION
        nested = given.get(argument)
        BadInput.raise_for(
            Violation(f"{argument}.{name}", _MIXED.format(" and ".join(plain), argument))
            for name in PLAIN
            if name in (nested or ())
        )
        others = {name: value for name, value in given.items() if name not in plain}
        paths = {f"{argument}.{name}": name for name in plain}
        with _reported_at(paths):
            result = start(parent, info, others | {argument: _combined(nested, plain)})
        return _awaited(result, paths) if inspect.isawaitable(result) else result

    return start_with_pagination


def _combined(nested: Document | None, plain: Document) -> Document:
    """A cursor alone goes on with pages of the size that a list has without any argument."""
    if nested is not None or "first" in plain or "last" in plain:
        return (nested or {}) | plain
    return plain | {"last" if plain.get("before") else "first": DEFAULT_PAGE_SIZE}


async def _awaited(result: Awaitable[Any], paths: dict[str, str]) -> Any:
    with _reported_at(paths):
        return await result


@contextmanager
def _reported_at(paths: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        moved = (replace(each, path=paths.get(each.path, each.path)) for each in error.violations)
        raise BadInput(moved) from None
