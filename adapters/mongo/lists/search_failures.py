"""What a caller is told when MongoDB refuses a search or gives up on it."""

from pymongo.asynchronous.collection import AsyncCollection
from pymongo.errors import ExecutionTimeout, OperationFailure

from adapters.mongo.lists.filters import strict_match
from entities.base import Document
from entities.errors import BadInput, LimitExceeded, Violation
from entities.records.search import MatchType, Search

_INVALID_REGEX = (51091, 51111)
_REGEX_GAVE_UP = (51156, 5073403)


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
