"""Applying more manifests than one transaction takes: every part is checked, then each is written.

Nothing records how far it got. Applying is repeatable, so a rerun finishes the job.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from app.cli.client.api import Json
from app.cli.client.terminal import note
from app.cli.manifests.calls import Calls
from app.cli.manifests.parts import Entry, Part, Parts, identity_in
from app.cli.manifests.pruning import prune, prune_arguments
from app.cli.records.waiting import Deadline
from entities.errors import BadInput, LimitExceeded, Violation
from entities.manifests.files import Manifest
from entities.manifests.plan import Identity
from entities.registry import RecordKind

PART = 250
RENDERED_PART = 100
"""The server renders the releases of one call for at most 90 s."""
_SECONDS_FOR_A_PART = 10
_FEWEST = 10


def apply_in_parts(
    calls: Calls, manifests: list[Manifest], deadline: Deadline
) -> Iterator[list[Json]]:
    parts = Parts(manifests)
    listed = [each.reference for each in parts.entries]
    note(f"Checking {len(listed):,} manifests. They are too many for one transaction.")
    check = _Check(calls, parts)
    with _tracing(parts):
        records = check.manifests()
        pruned, count = check.pruning(listed) if calls.options.prune else ([], 0)
        if calls.dry_run:
            yield records + pruned
            return
        yield from _paced(parts, PART, lambda _: True, lambda it: calls.send(it.sources)["records"])
        if pruned:
            # The limit has held for the set as it was before these manifests joined it.
            options = replace(calls.options, max_prune=count)
            yield from prune(replace(calls, options=options), listed, deadline)


def _paced(
    parts: Parts, most: int, is_stored: Callable[[Entry], bool], send: Callable[[Part], list[Json]]
) -> Iterator[list[Json]]:
    """A busy server gets smaller parts: it ends a long transaction, and earlier parts' deploys
    are what keeps it busy."""
    start, size = 0, most
    while start < len(parts.entries):
        part, began = parts.starting(start, size, is_stored), time.monotonic()
        count = len(part.own)
        try:
            records = send(part)
        except LimitExceeded:
            if count == 1:
                raise
            size = max(count // 4, 1)
            continue
        rate = count / max(time.monotonic() - began, 0.001)
        start, size = start + count, min(most, max(int(rate * _SECONDS_FOR_A_PART), _FEWEST))
        yield records


class _Check:
    def __init__(self, calls: Calls, parts: Parts) -> None:
        self._calls, self._parts = replace(calls, dry_run=True), parts
        self._renders = calls.dry_run
        self._outcomes: dict[Identity, str] = {}
        self._violations: list[Violation] = []

    def manifests(self) -> list[Json]:
        """Raises `BadInput` with the violations of all parts."""
        most = RENDERED_PART if self._renders else PART
        found = _paced(self._parts, most, self._is_stored, self._part)
        records = [record for each in found for record in each]
        BadInput.raise_for(dict.fromkeys(self._violations))
        return records

    def pruning(self, listed: list[Json]) -> tuple[list[Json], int]:
        """What would go, and what that counts against the limit. It is checked with the manifests
        that may still depend on a record that is to go, stop using one, or take one over."""
        entries = self._parts.entries
        known = {it.step.identity for it in entries}
        dependants = [
            it
            for it in entries
            if any(each[0] is it.step.kind for each in set(it.step.mentions()) - known)
        ]
        changed = [
            it
            for it in entries
            if self._outcome(it) == "changed"
            or (self._outcome(it) == "created" and it.step.kind is RecordKind.FLEET_RELEASE)
        ]
        files = (
            self._parts.together(list(dict.fromkeys(changed + dependants)), self._is_stored).sources
            or self._parts.together(dependants, self._is_stored).sources
        )
        calls = self._calls
        first = calls.send(files, **prune_arguments(calls, listed), preview=False)
        found = prune(calls, listed, Deadline(0), first=first, files=files)
        return [record for each in found for record in each], first["pruneCount"]

    def _part(self, part: Part) -> list[Json]:
        try:
            result = self._calls.send(part.sources, preview=self._renders)
        except BadInput as error:
            self._violations += error.violations
            return []
        found = {identity_in(each): each for each in result["records"]}
        own = {it: found[it] for each in part.own if (it := each.step.identity) in found}
        self._outcomes |= {identity: each["outcome"] for identity, each in own.items()}
        return list(own.values())

    def _outcome(self, entry: Entry) -> str | None:
        return self._outcomes.get(entry.step.identity)

    def _is_stored(self, entry: Entry) -> bool:
        return self._outcome(entry) == "unchanged"


@contextmanager
def _tracing(parts: Parts) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(parts.traced(error.violations)) from None
