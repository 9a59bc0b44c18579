"""Applying manifests, or asking what that would do."""

from collections.abc import Iterator, Sequence

from app.cli.client.api import Json
from app.cli.manifests.calls import Calls
from app.cli.manifests.mistakes import refusal
from app.cli.manifests.pruning import prune
from app.cli.manifests.sources import Source
from app.cli.records.waiting import Deadline
from entities.errors import BadInput


def apply(calls: Calls, sources: Sequence[Source], deadline: Deadline) -> Iterator[list[Json]]:
    """The records of each call, pruned ones last. Raises after printing every mistake."""
    has_written = False
    try:
        for records in _in_one_call(calls, sources, deadline):
            has_written = not calls.dry_run
            yield records
    except BadInput as error:
        if has_written:
            raise refusal(error.violations, "What is listed above was applied.") from None
        raise refusal(error.violations) from None


def _in_one_call(
    calls: Calls, sources: Sequence[Source], deadline: Deadline
) -> Iterator[list[Json]]:
    result = calls.send(sources, **calls.options.pruning)
    yield result["records"]
    if calls.options.prune:
        yield from prune(calls, result["records"], deadline, result)
