"""Dividing more manifests than one call takes into parts, in the order of applying.

Each manifest is sent as a file of its own, named by its number. So parts need not follow the
borders of files, and a violation is traced back to its line here.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from app.cli.client.api import Json
from app.cli.manifests.sources import Source
from entities.errors import BadInput, Violation
from entities.manifests.apply import PlacedViolation
from entities.manifests.files import MAX_RECORDS, Manifest
from entities.manifests.plan import Identity, Step, identity_of, placed, plan_for
from entities.manifests.pruning import ListedRecordIn
from entities.records.kind import CLUSTER_NAME
from entities.vpns.vpn import VPN_NAME
from entities.yaml.located import Unquoted
from entities.yaml.reader import MAX_VALUES

_BYTES = 2_000_000
_LONGEST_PLAIN_KEY = 1000
_IN_A_PART = re.compile(r"(\d+)(?::\d+)?(?:: (.*))?", re.DOTALL)


@dataclass(eq=False)
class Entry:
    number: int
    step: Step
    source: Source
    size: int
    values: int
    needs: list["Entry"] = field(default_factory=list)
    """The entries that it names. Only in a cycle is one of them later."""

    @property
    def reference(self) -> Json:
        step = self.step
        within = {CLUSTER_NAME: step.manifest.cluster_name, VPN_NAME: step.key.get(VPN_NAME)}
        return {"kind": step.kind.value, "name": step.name, **within}


@dataclass(frozen=True)
class Part:
    own: list[Entry] = field(default_factory=list)
    context: set[Entry] = field(default_factory=set)
    """Of earlier parts: what a dry run must repeat, because it is not stored yet."""

    @property
    def sources(self) -> list[Source]:
        earlier = sorted(self.context, key=lambda each: each.number)
        return [each.source for each in (*earlier, *self.own)]


def identity_in(record: Json) -> Identity:
    listed = ListedRecordIn.model_validate(record)
    return identity_of(listed.kind, listed.key)


def fits(entries: Sequence[Entry]) -> bool:
    return (
        len(entries) <= MAX_RECORDS
        and sum(each.size for each in entries) <= _BYTES
        and sum(each.values for each in entries) <= MAX_VALUES
    )


class Parts:
    def __init__(self, manifests: list[Manifest]) -> None:
        """Raises `BadInput` for what is wrong with the manifests themselves."""
        plan = plan_for(manifests)
        BadInput.raise_for([_located(each) for each in plan.violations])
        self.entries: list[Entry] = []
        for number, step in enumerate(plan.steps):
            text, content = _as_yaml(step.manifest.content), step.manifest.content
            entry = Entry(
                number, step, Source(str(number), text), len(json.dumps(text)), _count(content)
            )
            self.entries.append(entry)
        named = {each.step.identity: each for each in self.entries}
        for entry in self.entries:
            entry.needs = [named[each] for each in entry.step.mentions() if each in named]

    def starting(self, start: int, most: int, is_stored: Callable[[Entry], bool]) -> Part:
        """As many entries as fit in one call with their context, and at least one."""
        part = Part()
        for entry in self.entries[start : start + most]:
            earlier = (each for each in _needed_by([entry]) if each.number < start)
            context = part.context | {each for each in earlier if not is_stored(each)}
            if part.own and not fits([*context, *part.own, entry]):
                break
            part = Part([*part.own, entry], context)
        return part

    def together(self, entries: list[Entry], is_stored: Callable[[Entry], bool]) -> Part:
        """Empty if one call does not take them."""
        context = {each for each in _needed_by(entries) - set(entries) if not is_stored(each)}
        return Part(entries, context) if fits([*context, *entries]) else Part()

    def traced(self, violations: Iterable[Violation]) -> Iterator[Violation]:
        """With the files and lines that the manifests came from."""
        for each in violations:
            if found := _IN_A_PART.fullmatch(each.path):
                manifest = self.entries[int(found[1])].step.manifest
                yield _located(placed(manifest, Violation(found[2] or "", each.message)))
            else:
                yield each


def _needed_by(entries: list[Entry]) -> set[Entry]:
    found: set[Entry] = set()
    due = list(entries)
    while due:
        new = set(due.pop().needs) - found
        found |= new
        due += new
    return found


def _located(violation: PlacedViolation) -> Violation:
    place = ":".join(str(each) for each in (violation.file, violation.line) if each)
    return Violation(": ".join(filter(None, (place, violation.path))), violation.message)


def _as_yaml(value: Any) -> str:
    """On one line. A scalar without quotes keeps its spelling, which decides how it is read."""
    if isinstance(value, dict):
        pairs = (f"{_as_key(key)}: {_as_yaml(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    return value.text if isinstance(value, Unquoted) else json.dumps(value)


def _as_key(key: str) -> str:
    text = json.dumps(key)
    return text if len(text) <= _LONGEST_PLAIN_KEY else f"? {text} "


def _count(value: Any) -> int:
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(_count, value.values()))
    return 1 + sum(map(_count, value)) if isinstance(value, list) else 1
