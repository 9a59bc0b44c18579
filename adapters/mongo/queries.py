"""The conditions of `entities.records.conditions` as MongoDB queries."""

from collections.abc import Iterator

from entities.base import Document
from entities.records import conditions
from entities.records.conditions import Comparison, ValueAt

_GROUPS = {conditions.ANY_OF: "$or", conditions.NONE_OF: "$nor"}
_OPERATORS: dict[type, str] = {
    conditions.In: "$in",
    conditions.NotIn: "$nin",
    conditions.Not: "$ne",
    conditions.SameAs: "$eq",
    conditions.Above: "$gt",
    conditions.Below: "$lt",
    conditions.AtMost: "$lte",
    conditions.Contains: "$regex",
}


def mongo_query(where: Document) -> Document:
    """Entries that are in MongoDB's terms already stay as they are."""
    query: Document = {}
    for path, wanted in where.items():
        if path in _GROUPS:
            query[_GROUPS[path]] = [mongo_query(each) for each in wanted]
        elif not isinstance(wanted, Comparison):
            query[path] = wanted
        elif isinstance(other := wanted.operand, ValueAt):
            values = [f"${path}", f"${other.path}"]
            second = values[1] if other.default is None else {"$ifNull": [values[1], other.default]}
            compared = {"$expr": {_OPERATORS[type(wanted)]: [values[0], second]}}
            query["$and"] = [*query.get("$and", ()), compared]
        else:
            is_list = isinstance(wanted, conditions.In | conditions.NotIn)
            query[path] = {_OPERATORS[type(wanted)]: list(other) if is_list else other}
            if isinstance(wanted, conditions.Contains):
                query[path]["$options"] = "i"
    return query


def paths_in(query: Document) -> Iterator[str]:
    for key, value in query.items():
        if key.startswith("$"):
            yield from (path for each in value for path in paths_in(each))
        else:
            yield key
