"""Search filters as MongoDB queries, and the error for a filter that MongoDB refuses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pymongo.asynchronous.collection import AsyncCollection
from pymongo.errors import ExecutionTimeout, OperationFailure

from entities.base import Document
from entities.errors import BadInput, LimitExceeded, Violation
from entities.labels import parse_selector
from entities.records.kind import LABEL_TERMS, NAME
from entities.records.search import Condition, MatchType, Search

_ESCAPE = r"\\[^A-Za-z0-9]|\\[dws]"
_ATOMS = rf"(?:[^\\?*+()\[{{]|{_ESCAPE}|\[\^?(?:[\w.-]|{_ESCAPE})+\])*"
_WITHOUT_GROUPS = re.compile(rf"{_ATOMS}(?:[?*+]{_ATOMS}){{0,2}}")
_SHORT_REGEX = 100
_INVALID_REGEX = (51091, 51111)
_REGEX_GAVE_UP = (51156, 5073403)


@dataclass(frozen=True)
class Filter:
    path: str
    clause: Document
    values: Sequence[str | int] = ()
    """The accepted values, if the filter is a list of exact matches."""


def filters_of(search: Search | None) -> list[Filter]:
    if search is None:
        return []
    labels = [
        _membership(LABEL_TERMS, each.terms, negated=each.negated)
        for each in parse_selector(search.selector())
    ]
    times = [
        Filter(period.path, {period.path: {operator: moment}})
        for period in search.periods()
        for operator, moment in (("$gte", period.start), ("$lt", period.end))
        if moment
    ]
    return [*map(_compared, search.conditions()), *labels, *times]


def strict_match(condition: Condition) -> Document:
    """When PCRE gives up on a record, `$regex` takes that for "no match". This fails instead."""

    def matches(value: str) -> Document:
        text = {"$cond": [{"$eq": [{"$type": value}, "string"]}, value, None]}
        test = {"input": text, "regex": {"$literal": condition.match.regex}, "options": "i"}
        return {"$regexMatch": test}

    stored = f"${condition.path}"
    in_list = {"$anyElementTrue": [{"$map": {"input": stored, "in": matches("$$this")}}]}
    return {"$expr": {"$cond": [{"$isArray": [stored]}, in_list, matches(stored)]}}


def unindexed(clause: Document) -> Document:
    """The same condition, in a form that the planner cannot take to an index."""
    return {"$or": [clause, {"_never": True}]}


def _compared(condition: Condition) -> Filter:
    match, path = condition.match, condition.path
    if match.match_type is not MatchType.REGEX:
        return _membership(path, match.values(), negated=match.match_type is MatchType.NOT_IN_ARRAY)
    if path == NAME and _always_finishes(match.regex or ""):
        # Only this form is tested on index keys, without reading the records.
        return Filter(path, {path: {"$regex": match.regex, "$options": "i"}})
    return Filter(path, strict_match(condition))


def _membership(path: str, values: Sequence[str | int], *, negated: bool) -> Filter:
    distinct = list(dict.fromkeys(values))
    clause = {path: {"$nin" if negated else "$in": distinct}}
    if path == LABEL_TERMS and (negated or len(distinct) > 1):
        # As the bounds of an index scan, these would give records out of order.
        clause = unindexed(clause)
    return Filter(path, clause, () if negated else distinct)


def _always_finishes(regex: str) -> bool:
    """Without groups and with two repeats at most, a name of 253 characters takes under 253²
    steps from each start, where PCRE allows ten million."""
    return len(regex) <= _SHORT_REGEX and bool(_WITHOUT_GROUPS.fullmatch(regex))


async def explained(
    error: OperationFailure,
    collection: AsyncCollection[Document],
    search: Search | None,
    limit_ms: int,
) -> Exception | None:
    if isinstance(error, ExecutionTimeout) or error.code in _REGEX_GAVE_UP:
        return LimitExceeded(
            f"The search was cut off; it may take {limit_ms // 1000} seconds. "
            "Simplify the regular expression, or add a filter that narrows the list."
        )
    if error.code in _INVALID_REGEX and search:
        return BadInput(await _invalid_regexes(collection, search))
    return None


async def _invalid_regexes(
    collection: AsyncCollection[Document], search: Search
) -> list[Violation]:
    """Only MongoDB knows its dialect, and it does not say which expression it refused."""
    faults = []
    for condition in search.conditions():
        if condition.match.match_type is MatchType.REGEX:
            try:
                await collection.find_one({"_id": ""} | strict_match(condition))
            except OperationFailure as error:
                cause = (error.details or {}).get("errmsg", "").rpartition(": ")[2]
                message = (
                    f"is not a valid regular expression ({cause}); "
                    "put a backslash before a special character to search for it"
                )
                faults.append(Violation(f"{condition.filter_name}.regex", message))
    return faults
