"""Paths into an object: a rule's dotted fields, and the JSONPath of a CRD's printer columns.

Whether a value is a credential often shows only in what lies around it, so a `Place` keeps the way
by which it was reached. The JSONPath libraries do not read Kubernetes' dialect.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import orjson

_KEY = r"(?:[^\s.\[\]\\=,*!]|\\.)+"
_FIELD = re.compile(rf"{_KEY}(?:\.{_KEY})*")
_SPECIAL = re.compile(r"[\s.\[\]\\=,*!]")
_INDEX = re.compile(r"(\\.)|\[\d+\]", re.DOTALL)
_STEP = re.compile(
    rf"""
      \.(?P<key>{_KEY})
    | \.?\['(?P<quoted>[^']*)'\]
    | (?P<all>\.\*|\[\*\])
    | \[(?P<index>-?\d{{1,9}})\]
    | \[(?P<start>-?\d{{1,9}})?:(?P<end>-?\d{{1,9}})?\]
    | \[\?\(\s*@\.(?P<tested>{_FIELD.pattern}?)
      (?:\s*(?P<sign>==|!=)\s*(?P<operand>"[^"]*"|'[^']*'|[\w.-]+))?\s*\)\]
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Place:
    value: Any
    parent: "Place | None" = None
    step: str | int = ""
    """Its key or index in the parent."""

    def way(self) -> Iterator[tuple[Any, str | int]]:
        """Each container above it and the step taken in that, the nearest first."""
        place = self
        while place.parent:
            yield place.parent.value, place.step
            place = place.parent

    @property
    def path(self) -> str:
        steps = (step for _, step in reversed([*self.way()]))
        parts = (f"[{it}]" if isinstance(it, int) else f".{_escaped(it)}" for it in steps)
        return "".join(parts)[1:]

    def children(self) -> Iterator["Place"]:
        if isinstance(self.value, dict):
            yield from (Place(self.value[key], self, key) for key in sorted(self.value))
        elif isinstance(self.value, list):
            yield from (Place(item, self, index) for index, item in enumerate(self.value))

    def leaves(self) -> Iterator["Place"]:
        """Its strings, numbers and booleans. It does not recurse, as an object can be deep."""
        pending = [iter([self])]
        while pending:
            if (place := next(pending[-1], None)) is None:
                pending.pop()
            elif isinstance(place.value, dict | list):
                pending.append(place.children())
            elif place.value is not None:
                yield place


Step = Callable[[Place], Iterable[Place]]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def field_path(text: str) -> str:
    """In the one spelling that is stored. Raises `ValueError` for what is no dotted path."""
    if not _FIELD.fullmatch(path := text.removeprefix(".")):
        raise ValueError(
            "must be a dotted path such as spec.dnsNames. It passes through lists without an "
            r"index, and a dot within a key is written \."
        )
    return ".".join(map(_escaped, _keys(path)))


def is_field_path(text: str) -> bool:
    return bool(_FIELD.fullmatch(text.removeprefix(".")))


def without_indexes(path: str) -> str:
    return _INDEX.sub(lambda found: found[1] or "", path)


def is_within(path: str, fields: Iterable[str]) -> bool:
    return any(f"{path}.".startswith(f"{each}.") for each in fields)


def enclosing(path: str, levels: int) -> list[str]:
    """The outermost paths that it lies within: at two levels, `a` and `a.b` for `a.b.c`."""
    return [path[: key.end()] for key in islice(re.finditer(_KEY, path), levels)]


def field_steps(path: str) -> list[Step]:
    return [partial(_through_lists, key) for key in _keys(path)]


def column_steps(json_path: str) -> list[Step] | None:
    """None for what printer columns hardly use: `..`, unions, and comparisons of size."""
    steps, at = [], 0
    while at < len(json_path):
        if not (found := _STEP.match(json_path, at)):
            return None
        steps.append(_step(found))
        at = found.end()
    return steps or None


def follow(start: Place, steps: Iterable[Step]) -> list[Place]:
    places = [start]
    for step in steps:
        places = [each for place in places for each in step(place)]
    return places


def _escaped(key: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", key)


def _keys(path: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", key) for key in re.findall(_KEY, path)]


def _step(found: re.Match[str]) -> Step:
    if found["key"] or found["quoted"] is not None:
        return partial(_at_key, re.sub(r"\\(.)", r"\1", found["key"] or found["quoted"]))
    if found["all"]:
        return Place.children
    if found["tested"]:
        operand = (found["operand"] or "").strip("\"'")
        return partial(_matching, field_steps(found["tested"]), found["sign"], operand)
    if found["index"]:
        return partial(_in_range, slice(int(found["index"]), int(found["index"]) + 1 or None))
    return partial(_in_range, slice(*(it and int(it) for it in found.group("start", "end"))))


def _at_key(key: str, place: Place) -> list[Place]:
    has_it = isinstance(place.value, dict) and key in place.value
    return [Place(place.value[key], place, key)] if has_it else []


def _through_lists(key: str, place: Place) -> list[Place]:
    return [each for owner in _items(place) or [place] for each in _at_key(key, owner)]


def _items(place: Place) -> list[Place]:
    return [*place.children()] if isinstance(place.value, list) else []


def _in_range(indexes: slice, place: Place) -> list[Place]:
    return _items(place)[indexes]


def _matching(tested: list[Step], sign: str | None, operand: str, place: Place) -> Iterator[Place]:
    for item in _items(place):
        found = follow(item, tested)
        if found and (sign is None or (as_text(found[0].value) == operand) == (sign == "==")):
            yield item
