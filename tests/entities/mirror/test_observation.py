from entities.clusters.cluster import BYOKCluster, ClusterVisibility
from entities.mirror.kinds import CLAIMS
from entities.mirror.observation import Observation
from entities.records.record import SYSTEM, Metadata
from tests.support.seeding import claim

CLUSTER = BYOKCluster(
    account_name="a",
    display_name="c",
    created_by=SYSTEM,
    metadata=Metadata(name="c"),
    visibility=ClusterVisibility(mode="private"),
    cluster_dns_suffix="c.local",
)


def observed(status=None, **metadata):
    raw = claim("data", uid="u1", creationTimestamp="2026-01-01T00:00:00Z", **metadata)
    return Observation.of(CLAIMS, raw | {"status": status or {"phase": "Pending"}})


FIRST = observed().record(CLUSTER, None).document()


def test_bookkeeping_of_the_api_server_is_no_change():
    assert observed(resourceVersion="9", managedFields=[{"manager": "x"}]).equals(FIRST)


def test_a_new_status_leaves_the_version_and_update_time_alone():
    seen = observed({"phase": "Bound"})
    record = seen.record(CLUSTER, FIRST)
    assert not seen.equals(FIRST)
    assert (record.id, record.record_version) == (FIRST["id"], 1)
    assert record.update_time == FIRST["updateTime"]


def test_a_new_label_is_a_new_version():
    record = observed(labels={"a": "b"}).record(CLUSTER, FIRST)
    assert record.record_version == 2
    assert record.update_time > FIRST["updateTime"]


def test_a_phase_from_a_newer_kubernetes_reads_as_null():
    record = observed({"phase": "Levitating", "accessModes": ["X"]}).record(CLUSTER, None)
    assert (record.status.phase, record.status.access_modes) == (None, ["X"])
