"""What kubectl does not judge. The mirror's tests compare the rest with `rollout status`."""

from datetime import datetime
from types import SimpleNamespace

import pytest

from entities.base import now
from entities.mirror.observation import Observation
from entities.records.record import MASK
from entities.workloads.kinds import WORKLOAD_SOURCES, WORKLOADS
from tests.support.seeding import workload

EARLY, LATE = "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"
CLUSTER = SimpleNamespace(account_name="a", id="1", metadata=SimpleNamespace(name="c"))
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}, "replicas": 2}


def record(kind, spec, status, stored=None):
    raw = workload(kind, "w", **spec) | {"status": status}
    seen = Observation.of(WORKLOADS, raw, source=WORKLOAD_SOURCES[kind])
    return seen.record(CLUSTER, stored and stored.document())


def having(name, status="True", **fields):
    return {"conditions": [{"type": name, "status": status, "lastTransitionTime": EARLY, **fields}]}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "expected"),
    [
        ("Job", {}, {"active": 1, "failed": 2}, "Progressing Running"),
        ("Job", {}, having("Failed", "False"), "Progressing Running"),
        ("Job", {"suspend": True}, {}, "Suspended Suspended"),
        ("Job", {}, having("Complete", reason="CompletionsReached"), "Healthy Complete"),
        ("Job", {}, having("Failed", reason="DeadlineExceeded"), "Failed DeadlineExceeded"),
        ("Job", {}, having("FailureTarget", reason="PodFailurePolicy"), "Failed PodFailurePolicy"),
        ("CronJob", {}, {}, "Healthy Scheduled"),
        ("CronJob", {"suspend": True}, {"lastScheduleTime": LATE}, "Suspended Suspended"),
        ("CronJob", {}, {"lastScheduleTime": LATE, "active": [{}]}, "Progressing Running"),
        ("CronJob", {}, {"lastScheduleTime": LATE}, "Failed LastRunFailed"),
        (
            "CronJob",
            {},
            {"lastScheduleTime": LATE, "lastSuccessfulTime": EARLY},
            "Failed LastRunFailed",
        ),
        (
            "CronJob",
            {},
            {"lastScheduleTime": LATE, "lastSuccessfulTime": LATE},
            "Healthy LastRunSucceeded",
        ),
        (
            "StatefulSet",
            ON_DELETE,
            {"readyReplicas": 2, "updateRevision": "b"},
            "Healthy RolledOut",
        ),
        ("StatefulSet", ON_DELETE, {"readyReplicas": 1}, "Progressing PodsNotReady"),
        (
            "DaemonSet",
            ON_DELETE,
            {"desiredNumberScheduled": 1, "numberAvailable": 1},
            "Healthy RolledOut",
        ),
        ("DaemonSet", ON_DELETE, {"desiredNumberScheduled": 1}, "Progressing PodsNotAvailable"),
        ("Deployment", {"replicas": 1, "paused": True}, {}, "Suspended Paused"),
        (
            "Deployment",
            {"replicas": 1},
            {"updatedReplicas": "?", "conditions": 1},
            "Progressing PodsNotUpdated",
        ),
    ],
)
def test_health_and_its_reason(kind, spec, status, expected):
    found = record(kind, spec, status).status
    assert f"{found.health} {found.reason}" == expected


def test_a_message_with_a_credential_is_masked():
    found = record("Deployment", {"replicas": 1}, having("ReplicaFailure", message="password=MARK"))
    assert (found.status.health, found.status.message) == ("Blocked", MASK)
    assert found.status.since == datetime.fromisoformat(EARLY)
    assert "MARK" not in repr(found.document())


def test_since_moves_only_when_health_does():
    first = record("StatefulSet", {"replicas": 2}, {})
    first.status.since = datetime.fromisoformat(EARLY)
    later = record("StatefulSet", {"replicas": 2}, {"readyReplicas": 1}, first)
    assert later.status.since == first.status.since
    before = now()
    assert (
        record("StatefulSet", {"replicas": 2}, {"readyReplicas": 2}, later).status.since >= before
    )
