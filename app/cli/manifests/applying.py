"""Applying manifests, or asking what that would do."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from app.cli.client.api import Json
from app.cli.client.terminal import note
from app.cli.manifests.calls import Calls
from app.cli.manifests.mistakes import refusal
from app.cli.manifests.pruning import prune
from app.cli.manifests.sources import Source
from app.cli.records.waiting import Deadline
from entities.errors import ApiError, BadInput, Forbidden, Violation
from entities.manifests.files import MAX_RECORDS, Manifest, manifests_in
from entities.yaml.located import ManifestReader
from entities.yaml.reader import MAX_CHARACTERS, MAX_VALUES, YamlError

_CALLS = 50
"""How many calls' worth of text one command takes."""
_UNFINISHED = "Only what is listed was applied. Running the same command again finishes the job."


class _Reader(ManifestReader):
    max_values, max_characters = _CALLS * MAX_VALUES, _CALLS * MAX_CHARACTERS

    @property
    def exceeds_a_call(self) -> bool:
        return self._values > MAX_VALUES or self._characters > MAX_CHARACTERS


def apply(calls: Calls, sources: Sequence[Source], deadline: Deadline) -> Iterator[list[Json]]:
    """The records of each call, pruned ones last. Raises after printing every mistake."""
    has_written = False
    try:
        for records in _calls(calls, sources, deadline):
            has_written = not calls.dry_run
            yield records
    except BadInput as error:
        if has_written:
            raise refusal(error.violations, "Only what is listed was applied.") from None
        raise refusal(error.violations) from None
    except ApiError:
        if has_written:
            note(_UNFINISHED)
        raise


def differences(calls: Calls, sources: Sequence[Source]) -> list[Json]:
    """By a dry run, or if the caller may apply nothing by the comparison for viewers."""
    try:
        return [record for each in apply(calls, sources, Deadline(0)) for record in each]
    except Forbidden:
        if calls.read_only:
            raise
        return differences(replace(calls, read_only=True), sources)


def _calls(calls: Calls, sources: Sequence[Source], deadline: Deadline) -> Iterator[list[Json]]:
    if manifests := _too_many(sources):
        # It loads every model, which a small apply need not wait for.
        from app.cli.manifests.in_parts import apply_in_parts

        yield from apply_in_parts(calls, manifests, deadline)
        return
    result = calls.send(sources, **calls.options.pruning)
    yield result["records"]
    if calls.options.prune:
        yield from prune(calls, result["records"], deadline, first=result, files=sources)


def _too_many(sources: Sequence[Source]) -> list[Manifest]:
    """The manifests, if one call does not take them. Otherwise the server reports all mistakes."""
    reader = _Reader()
    manifests: list[Manifest] = []
    unread: list[Violation] = []
    for each in sources:
        try:
            manifests += manifests_in(reader, each.name, each.text)
        except YamlError as error:
            place = f"{each.name}:{error.line}" if error.line else each.name
            unread.append(Violation(place, str(error)))
            if reader.is_too_big:
                raise BadInput(unread) from None
    size = sum(
        len(json.dumps([each.name, each.text], ensure_ascii=False).encode()) for each in sources
    )
    is_large = reader.exceeds_a_call or size > MAX_CHARACTERS
    if max(len(manifests), len(sources)) <= MAX_RECORDS and not (is_large and manifests[1:]):
        return []
    BadInput.raise_for(unread)
    return manifests
