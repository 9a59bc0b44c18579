from datetime import timedelta

import pytest

from entities.base import now
from entities.built_clusters.cluster import BuiltCluster
from entities.cluster_backups.schedule import BackupSummary, standing, surplus
from entities.cluster_backups.settings import BackupSettings, BackupStatus
from entities.records.record import SYSTEM

NOW, HOUR, MINUTE = now(), timedelta(hours=1), timedelta(minutes=1)
_STATES = {"P": "PROVEN", "V": "VERIFIED", "F": "FAILED", "?": "PENDING"}


def cluster(backups=None, since=NOW - 100 * HOUR, spec=None, **fields):
    networks = {"podCIDR": "10.42.0.0/16", "serviceCIDR": "10.43.0.0/16", "dnsDomain": "local"}
    usual = {"cloudProvider": "aws", "distribution": "k3s", "version": "v1.34.3+k3s1"}
    return BuiltCluster(
        account_name="a",
        display_name="prod",
        created_by=SYSTEM,
        metadata={"name": "prod"},
        cluster_dns_suffix="prod.local",
        spec=usual | networks | {"accountName": "a", "backups": backups} | (spec or {}),
        status={"backups": BackupStatus(scheduled_since=since)},
        **{"founded_at": NOW - 1000 * HOUR} | fields,
    )


def history(states, newest=NOW, reasons=""):
    """Newest first and an hour apart, with their places as ids. `r` marks a requested one."""
    return [
        BackupSummary(
            id=str(place),
            reason="REQUEST" if reasons[place : place + 1] == "r" else "SCHEDULE",
            state=_STATES[state],
            creation_time=newest - place * HOUR,
            taken_at=newest - place * HOUR,
            message="It broke.",
        )
        for place, state in enumerate(states)
    ]


@pytest.mark.parametrize(
    ("states", "reasons", "keep", "removed"),
    [
        ("PPPP", "", 2, "23"),
        ("FFFFFFP", "", 1, "45"),
        ("?P", "", 1, ""),
        ("VVVPP", "", 1, "124"),
        ("PPPPP", "rrr", 1, "124"),
    ],
)
def test_retention_keeps_the_newest_of_each_sort_and_the_last_proven(
    states, reasons, keep, removed
):
    assert sorted(surplus(history(states, reasons=reasons), keep)) == list(removed)


def test_an_old_cluster_that_was_never_backed_up_is_due_soon_but_not_overdue():
    status = standing(cluster(since=None), [], NOW)

    assert (status.next_at, status.problem, status.off_because) == (NOW + 10 * MINUTE, None, None)


@pytest.mark.parametrize(("settings", "hours"), [(None, 6), ({"intervalHours": 24}, 24)])
def test_the_next_follows_the_last_good_one_and_is_overdue_an_hour_later(settings, hours):
    due, backups = NOW + hours * HOUR, history("VP")

    status = standing(cluster(settings), backups, due + 59 * MINUTE)
    late = standing(cluster(settings), history("?") + backups, due + 61 * MINUTE)

    assert (status.next_at, status.problem) == (due, None)
    assert (status.last_good_id, status.last_proven_at) == ("0", NOW - HOUR)
    assert "has been due since" in late.problem


@pytest.mark.parametrize(("states", "minutes"), [("FP", 1), ("FFP", 4), ("FFFFFF", 64)])
def test_failures_in_a_row_are_a_problem_and_are_retried_ever_later(states, minutes):
    status = standing(cluster(), history(states), NOW)

    assert status.next_at == NOW + minutes * MINUTE
    assert status.problem == "The latest backup failed. It broke."


def test_a_good_backup_ends_the_problem():
    assert standing(cluster(), history("PFF"), NOW).problem is None


def test_a_backup_that_a_wrong_clock_dated_ahead_does_not_stop_the_schedule():
    ahead = history("P", newest=NOW + 9000 * HOUR)

    assert standing(cluster(), ahead, NOW).next_at <= NOW


@pytest.mark.parametrize(
    ("it", "cause"),
    [
        (cluster({"enabled": False}), "enabled is false"),
        (cluster(expires_at=NOW + HOUR), "has an expiry"),
        (cluster({"enabled": True}, spec={"hosted": {"hostCluster": "host"}}), "SQLite"),
    ],
)
def test_a_cluster_without_a_schedule_says_why_and_has_no_problem(it, cause):
    status = standing(it, history("FP"), NOW)

    assert cause in status.off_because
    assert (status.next_at, status.problem, status.last_good_id) == (None, None, "1")


def test_a_cluster_with_an_expiry_can_ask_for_backups():
    assert standing(cluster({"enabled": True}, expires_at=NOW + HOUR), [], NOW).next_at


def test_a_change_of_settings_keeps_the_others():
    changed = BackupSettings(enabled=False).over(BackupSettings(enabled=True, keep=3))

    assert changed == BackupSettings(enabled=False, keep=3)
