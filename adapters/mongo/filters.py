"""Search filters and keyset bounds as MongoDB queries."""

from entities.base import Document
from entities.labels import parse_selector
from entities.paging import Order, Position
from entities.search import Condition, MatchType, Search

LABEL_TERMS = "labelTerms"


def search_clauses(search: Search | None) -> list[Document]:
    if search is None:
        return []
    labels = [
        {LABEL_TERMS: {"$nin" if each.negated else "$in": list(each.terms)}}
        for each in parse_selector(search.selector())
    ]
    times = [
        {period.path: {operator: moment}}
        for period in search.periods()
        for operator, moment in (("$gte", period.start), ("$lt", period.end))
        if moment
    ]
    return [*map(comparison, search.conditions()), *labels, *times]


def comparison(condition: Condition) -> Document:
    match, path = condition.match, condition.path
    if match.match_type is not MatchType.REGEX:
        operator = "$nin" if match.match_type is MatchType.NOT_IN_ARRAY else "$in"
        return {path: {operator: match.values()}}
    # When PCRE gives up on a record, `$regex` takes that for "no match". This form fails instead.
    text = {"$cond": [{"$eq": [{"$type": f"${path}"}, "string"]}, f"${path}", None]}
    test = {"input": text, "regex": {"$literal": match.regex}, "options": "i"}
    return {"$expr": {"$regexMatch": test}}


def beyond(order: Order, position: Position, *, forward: bool, inclusive: bool = False) -> Document:
    """The records after a position, or before it when not `forward`."""
    past = "$gt" if forward != order.descending else "$lt"
    by_id = {"_id": {f"{past}e" if inclusive else past: position.id}}
    if order.path == "_id":
        return by_id
    return {
        # The first clause gives the index scan its start; the second settles ties.
        order.path: {f"{past}e": position.value},
        "$or": [{order.path: {past: position.value}}, by_id],
    }


def sorting(order: Order, *, forward: bool) -> Document:
    return dict.fromkeys((order.path, "_id"), 1 if forward != order.descending else -1)
