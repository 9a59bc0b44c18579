from datetime import timedelta

from entities.base import now
from entities.clusters.cluster import ClusterRecord
from entities.events.transitions import MAX_CHANGES_IN_A_ROW, STEADY_AFTER, TimelineState
from entities.records.record import SYSTEM, Metadata
from entities.records.status import CheckMeta
from services.reconcilers.runtime.steps import Steps, failed, passed


class Watched:
    def __init__(self):
        self.record = ClusterRecord(
            account_name="a",
            display_name="c",
            created_by=SYSTEM,
            metadata=Metadata(name="c"),
            cluster_dns_suffix="c.local",
        )
        self._moment, self._notes = now(), {}

    def becomes(self, healthy, after=timedelta(seconds=30)):
        steps = Steps(self.record, [CheckMeta(name="reach", title="Reach")])
        steps.report("reach", passed() if healthy else failed("No answer."))
        self._moment += after
        reported = TimelineState.model_validate(self._notes)
        events = reported.new_events(self.record, self._moment)
        self._notes = reported.document()
        return [each.action for each in events if each.check]

    def flaps(self):
        return [action for n in range(200) for action in self.becomes(healthy=n % 2 == 0)]


def test_endless_flapping_is_reported_once_and_the_end_of_it_too():
    watched = Watched()
    changes = ["check_passed", "check_failed"] * (MAX_CHANGES_IN_A_ROW // 2)
    assert watched.flaps() == [*changes, "flapping"]
    assert watched.becomes(healthy=False, after=STEADY_AFTER / 2) == []
    assert watched.becomes(healthy=False, after=STEADY_AFTER / 2) == ["check_failed"]
    assert watched.becomes(healthy=True) == ["check_passed"]


def test_the_outcome_of_a_callers_change_is_reported_even_amid_flapping():
    watched = Watched()
    watched.flaps()
    watched.record = watched.record.revised(SYSTEM)
    assert watched.becomes(healthy=False) == ["check_failed"]


def test_changes_that_lie_far_apart_are_all_reported():
    watched = Watched()
    assert all(watched.becomes(n % 2 == 0, after=STEADY_AFTER) for n in range(20))
