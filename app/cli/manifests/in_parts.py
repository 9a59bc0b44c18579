"""Applying more manifests than one transaction takes: every part is checked, then each is written.

Nothing records how far it got. Applying is repeatable, so a rerun finishes the job.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from app.cli.client.api import Json
from app.cli.client.terminal import note
from app.cli.manifests.calls import Calls
from app.cli.manifests.parts import Entry, Part, Parts, identity_in
from app.cli.manifests.pruning import prune
from app.cli.records.waiting import Deadline
from entities.errors import BadInput, Violation
from entities.manifests.files import Manifest
from entities.manifests.plan import Identity

PART = 250
RENDERED_PART = 100
"""The server renders the releases of one call for at most 90 s."""


def apply_in_parts(
    calls: Calls, manifests: list[Manifest], deadline: Deadline
) -> Iterator[list[Json]]:
    parts = Parts(manifests)
    listed = [each.reference for each in parts.entries]
    note(f"Checking {len(listed):,} manifests. They are too many for one transaction.")
    check = _Check(calls, parts)
    with _tracing(parts):
        records = check.manifests()
        pruned = check.pruning(listed) if calls.options.prune else []
        if calls.dry_run:
            yield records + pruned
            return
        for part in parts.of(PART, lambda _: True):
            yield calls.send(part.sources)["records"]
        if pruned:
            # The limit has held for the set as it was before these manifests joined it.
            options = replace(calls.options, max_prune=len(pruned))
            yield from prune(replace(calls, options=options), listed, deadline)


class _Check:
    def __init__(self, calls: Calls, parts: Parts) -> None:
        self._calls, self._parts = replace(calls, dry_run=True), parts
        self._renders = calls.dry_run
        self._outcomes: dict[Identity, str] = {}

    def manifests(self) -> list[Json]:
        """Raises `BadInput` with the violations of all parts."""
        records: list[Json] = []
        violations: list[Violation] = []
        for part in self._parts.of(RENDERED_PART if self._renders else PART, self._is_stored):
            try:
                records += self._part(part)
            except BadInput as error:
                violations += error.violations
        BadInput.raise_for(list(dict.fromkeys(violations)))
        return records

    def pruning(self, listed: list[Json]) -> list[Json]:
        """With the changed manifests, since one may stop using a record that is to go."""
        changed = [it for it in self._parts.entries if self._outcome(it) == "changed"]
        files = self._parts.together(changed, self._is_stored).sources
        found = prune(self._calls, listed, Deadline(0), files=files)
        return [record for each in found for record in each]

    def _part(self, part: Part) -> list[Json]:
        result = self._calls.send(part.sources, preview=self._renders)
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
