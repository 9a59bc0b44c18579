from datetime import UTC, datetime, timedelta

import pytest

from adapters.versions import read_versions
from entities.versions.k3s_certificates import RENEWED, WARNING, renewal_trouble, reported_ends
from entities.versions.lifetimes import warnings_of

TABLE = read_versions()
TODAY = datetime(2027, 1, 10, tzinfo=UTC)


def messages(**cluster):
    found = warnings_of(TABLE, {"metadata": {"name": "a"}} | cluster, TODAY, timedelta(days=60))
    return [each.message for each in found]


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("v1.34.3-eks-113cf36", ["Kubernetes 1.34 reached its end of life on 2026-10-27."]),
        ("v1.35.1+k3s1", ["Kubernetes 1.35 reaches its end of life on 2027-02-28."]),
        ("v1.19.16", ["Kubernetes 1.19 is older than every series that this server lists."]),
        ("v1.36.5", []),
        ("v1.50.0", []),
        ("unknown", []),
        (None, []),
    ],
)
def test_a_version_is_warned_of_from_sixty_days_before_its_end(version, expected):
    assert messages(kubernetesVersion=version) == expected


def test_certificates_and_backups_are_warned_of():
    assert messages(certificatesExpireAt=TODAY + timedelta(days=61)) == []
    assert messages(certificatesExpireAt=TODAY + timedelta(days=1)) == [
        "Its certificates end on 2027-01-11."
    ]
    scheduled = {"scheduledSince": TODAY}
    assert messages(status={"backups": {"offBecause": "It expires."}}) == []
    assert messages(status={"backups": scheduled}) == ["It has no good backup yet."]
    good = scheduled | {"lastGoodAt": TODAY}
    assert messages(status={"backups": good}) == []
    assert "2027-01-10" in messages(status={"backups": good | {"problem": "No."}})[0]


def event(node, reason, at, message=""):
    about = {"involvedObject": {"name": node}, "lastTimestamp": f"2027-01-10T{at}:00Z"}
    return about | {"reason": reason, "message": message}


def test_k3s_tells_the_first_end_on_each_node_until_it_has_restarted():
    two = (
        "a.crt: certificate CN=a will expire within 120 days at 2027-03-02T08:00:00Z, "
        "b.crt: certificate CN=b will expire within 120 days at 2027-03-01T08:00:00Z"
    )
    ends = reported_ends(
        [
            event("restarted", RENEWED, "10:05"),
            event("restarted", WARNING, "10:00", two),
            event("due", WARNING, "10:00", two),
            event("early", WARNING, "10:00", "is not valid before 2027-03-01T08:00:00Z"),
        ]
    )
    assert ends == {"due": datetime(2027, 3, 1, 8, tzinfo=UTC)}
    assert renewal_trouble(ends, TODAY - timedelta(days=10)) is None
    assert "on due. " in renewal_trouble(ends, TODAY).reason
    assert renewal_trouble(ends, TODAY + timedelta(days=51)).category == "CERTIFICATE_EXPIRED"
