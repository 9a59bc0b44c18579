"""Each of the experiment's checks finds the fault that it is for."""

from dataclasses import replace

from tests.system.chaos.failover import ledger
from tests.system.chaos.failover.ledger import Ack, Stretch

CREATED = Ack("create", "Device", "a", "1", 1, "one", "10.0.0.1", sent=1, answered=2)
UPDATED = Ack("update", "Device", "a", "1", 2, "two", "10.0.0.1", sent=3, answered=4)
DELETED = Ack("delete", "Device", "a", "1", None, sent=5, answered=6)
SUCCESSOR = Ack("create", "Device", "a", "2", 1, "three", "10.0.0.1", sent=7, answered=8)
ACKS = [CREATED, UPDATED, DELETED, SUCCESSOR]


def event(ack):
    changes = [{"path": "displayName", "after": ack.text}]
    return {
        "recordId": ack.id,
        "action": ack.action,
        "recordVersion": ack.version,
        "changes": changes,
    }


EVENTS = list(map(event, ACKS))


def test_an_acknowledgement_without_its_event_is_lost():
    assert ledger.lost(ACKS, EVENTS) == []
    assert ledger.lost(ACKS, EVENTS[1:]) == [CREATED.event]
    overwritten = [*EVENTS[:1], event(replace(UPDATED, text="other")), *EVENTS[2:]]
    assert ledger.lost(ACKS, overwritten) == [UPDATED.event]


def test_an_event_without_its_acknowledgement_is_doubled():
    again = replace(UPDATED, version=3)
    assert ledger.doubled(ACKS, EVENTS) == []
    assert ledger.doubled(ACKS, [*EVENTS, event(again), EVENTS[0]]) == [CREATED.event, again.event]


def test_a_version_that_is_skipped_or_given_twice_is_found():
    assert ledger.broken_versions(ACKS) == []
    for version in (2, 4):
        assert ledger.broken_versions([*ACKS, replace(UPDATED, version=version)]) == ["1"]


def test_a_name_or_address_is_free_only_once_its_deletion_was_sent():
    early = [CREATED, DELETED, replace(SUCCESSOR, sent=3, answered=4)]
    for what, value in (("name", "a"), ("address", "10.0.0.1")):
        assert ledger.given_twice(ACKS, what) == []
        assert ledger.given_twice(early, what) == [(("Device", value), "1", "2")]
        assert ledger.given_twice([CREATED, SUCCESSOR], what) == [(("Device", value), "1", "2")]


def test_the_records_that_should_exist_are_at_their_last_version():
    assert ledger.expected_records([UPDATED, CREATED]) == {"1": (2, "two")}
    assert ledger.expected_records(ACKS) == {"2": (1, "three")}


def test_a_gap_or_a_repeat_in_what_a_subscriber_heard_is_found():
    gap = Stretch(0, [CREATED.event, DELETED.event])
    assert ledger.unheard(ACKS, gap, is_open=False) == [UPDATED.event]
    assert ledger.unheard(ACKS, gap, is_open=True) == [UPDATED.event, SUCCESSOR.event]
    assert ledger.unheard(ACKS, Stretch(6, [SUCCESSOR.event]), is_open=True) == []
    assert ledger.heard_twice(gap) == []
    assert ledger.heard_twice(Stretch(0, gap.heard * 2)) == gap.heard


def test_a_second_instance_or_a_machine_too_many_is_found():
    launched = {("a", "i-1"), ("b", "i-2")}
    assert ledger.duplicate_machines(launched, 2) == []
    assert ledger.duplicate_machines(launched | {("a", "i-3")}, 2) == ["a ran 2 times"]
    assert ledger.duplicate_machines(launched | {("c", "i-3")}, 2)
