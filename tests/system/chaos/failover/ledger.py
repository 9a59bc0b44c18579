"""What the clients were told, and the ways in which the server can contradict it.

Each check returns its findings, so an empty list is a pass.
"""

import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise


@dataclass(frozen=True)
class Ack:
    action: str
    kind: str
    name: str
    id: str
    version: int | None
    """None for a deletion, whose answer does not tell."""
    text: str | None = None
    """The display name, which no two requests share."""
    address: str | None = None
    sent: float = 0
    answered: float = field(default_factory=time.monotonic)

    @property
    def event(self):
        return self.id, self.action, self.version, self.text if self.action == "update" else None


def event_key(event):
    """Equals the `Ack.event` of the mutation that an entry of the timeline tells of."""
    action, changed = event["action"], {each["path"]: each["after"] for each in event["changes"]}
    version = None if action == "delete" else event["recordVersion"]
    return (
        event["recordId"],
        action,
        version,
        changed.get("displayName") if action == "update" else None,
    )


def lost(acks, events):
    return list(Counter(each.event for each in acks) - Counter(map(event_key, events)))


def doubled(acks, events):
    """Every request was repeated until it had an answer, so no event may lack one."""
    return list(Counter(map(event_key, events)) - Counter(each.event for each in acks))


def broken_versions(acks):
    """The versions that a record was acknowledged at count up from 1, each once."""
    versions = defaultdict(list)
    for ack in acks:
        if ack.version:
            versions[ack.id].append(ack.version)
    return [id_ for id_, each in versions.items() if sorted(each) != [*range(1, len(each) + 1)]]


def given_twice(acks, what):
    """`what` is "name" or "address". A record certainly has its own from the answer to its
    creation until its deletion is sent."""
    released = {each.id: each.sent for each in acks if each.action == "delete"}
    holders = defaultdict(list)
    for ack in sorted(acks, key=lambda each: each.answered):
        if ack.action == "create" and (value := getattr(ack, what)):
            holders[ack.kind, value].append(ack)
    return [
        (value, earlier.id, later.id)
        for value, each in holders.items()
        for earlier, later in pairwise(each)
        if later.answered < released.get(earlier.id, math.inf)
    ]


def expected_records(acks):
    """The version and display name of each record that should exist, by id."""
    deleted = {each.id for each in acks if each.action == "delete"}
    living = sorted((each for each in acks if each.id not in deleted), key=lambda a: a.version)
    return {each.id: (each.version, each.text) for each in living}


def as_expected(records):
    return {each["id"]: (each["recordVersion"], each["displayName"]) for each in records}


@dataclass
class Stretch:
    """What a subscriber to the timeline heard, from one `RESYNC` to the next."""

    began: float = field(default_factory=time.monotonic)
    heard: list = field(default_factory=list)


def unheard(acks, stretch, *, is_open):
    """Events come in order. So a stretch owes all mutations that began within it, and, if it was
    cut short, that were answered before the last one that it heard was sent."""
    heard = set(stretch.heard)
    until = math.inf if is_open else max((a.sent for a in acks if a.event in heard), default=0)
    owed = (each for each in acks if stretch.began < each.sent and each.answered < until)
    return [each.event for each in owed if each.event not in heard]


def heard_twice(stretch):
    return [event for event, times in Counter(stretch.heard).items() if times > 1]


def duplicate_machines(launched, asked_for):
    """`launched` holds the name and id of every instance that ever ran."""
    names = Counter(name for name, _ in launched)
    findings = [f"{name} ran {times} times" for name, times in names.items() if times > 1]
    if len(names) != asked_for:
        findings.append(f"{len(names)} machines were launched, and {asked_for} asked for")
    return findings
