from datetime import timedelta

import pytest

from entities.built_clusters.cluster import Cluster
from entities.built_clusters.spec import ManagedSpec
from entities.machines.machine import MachineRole
from entities.machines.outdated import (
    delaying_renewal,
    joining_version,
    must_renew_in_place,
    to_replace,
)
from entities.records.record import SYSTEM, Metadata
from tests.support.api.node_pools import NOW, machine_record, pool_record, size

OLD, NEW = "v1.33.4", "v1.34.3"
POOL = pool_record()
MEMBER = POOL.template.model_copy(update={"role": MachineRole.CONTROL_PLANE})


def cluster_at(version, distribution="kubeadm", **fields):
    spec = ManagedSpec(
        account_name="team",
        cloud_provider="aws",
        distribution=distribution,
        version=version,
        pod_cidr="10.42.0.0/16",
        service_cidr="10.43.0.0/16",
        dns_domain="cluster.local",
        region="eu-west-1",
        zones=["eu-west-1a"],
        control_plane=MEMBER,
    )
    names = {"account_name": "team", "display_name": "prod", "cluster_dns_suffix": "prod.local"}
    return Cluster(**names, created_by=SYSTEM, metadata=Metadata(name="prod"), spec=spec, **fields)


def member(name, phase="Running", **fields):
    machine = machine_record(POOL, name, phase, **fields)
    return machine.model_copy(update={"spec": MEMBER, "pool_name": None})


def aged(days_left, lifetime=365, **fields):
    end = NOW + timedelta(days=days_left)
    start = end - timedelta(days=lifetime)
    return member("a", certificates_issued_at=start, certificates_expire_at=end, **fields)


def reasons(cluster, machines, pool=POOL, version=None):
    found = to_replace(cluster, [pool], machines, NOW, version)
    return [(each.name, *each.reasons) for each in found]


def test_machines_that_recorded_no_version_are_current_until_the_version_changes():
    machines = [machine_record(POOL, "worker", of_size=size("adopted")), member("first")]
    assert reasons(cluster_at(OLD), machines) == []
    expected = [("first", "VERSION"), ("worker", "VERSION")]
    assert reasons(cluster_at(NEW, first_version=OLD), machines) == expected
    assert reasons(cluster_at(OLD), machines, version=NEW) == expected


def test_each_difference_from_a_changed_pool_is_named():
    pool = pool_record(sizes=[size("large"), size("larger")])
    pool.template.image, pool.template.disk_gib, pool.was_reshaped = "ami-2", 100, True
    machines = [machine_record(POOL, "old"), machine_record(pool, "new", of_size=size("larger"))]
    assert reasons(cluster_at(OLD), machines, pool) == [("old", "INSTANCE_TYPE", "IMAGE", "DISK")]


@pytest.mark.parametrize(
    ("days_left", "lifetime", "is_replaced", "is_renewed"),
    [
        (121, 365, False, False),
        (119, 365, True, False),
        (89, 365, True, True),
        (31, 90, False, False),
        (29, 90, True, False),
    ],
)
def test_certificates_are_due_by_their_end_and_life(days_left, lifetime, is_replaced, is_renewed):
    cluster, machine = cluster_at(OLD), aged(days_left, lifetime)
    assert reasons(cluster, [machine]) == [("a", "CERTIFICATES")] * is_replaced
    assert must_renew_in_place(cluster, machine, NOW) is is_renewed


def test_a_renewal_waits_for_the_other_members_until_the_end_is_near():
    unsettled = [
        member("new", "Joining"),
        member("down", unready_since=NOW),
        member("leaving", marked_for_deletion=True),
    ]
    others = [member("well"), *unsettled]
    assert delaying_renewal(cluster_at(OLD), aged(31), others, NOW) == unsettled
    assert delaying_renewal(cluster_at(OLD), aged(29), others, NOW) == []


def test_certificates_that_were_never_read_count_from_the_launch():
    machine = member("a", creation_time=NOW - timedelta(days=250))
    assert reasons(cluster_at(OLD), [machine]) == [("a", "CERTIFICATES")]
    assert reasons(cluster_at(OLD, "k3s"), [machine]) == []


def test_a_clock_that_is_months_ahead_does_not_replace_for_ever():
    assert reasons(cluster_at(OLD), [aged(100, replaces="earlier")]) == []


def test_no_worker_is_ahead_of_an_api_server_and_no_repair_begins_the_upgrade():
    cluster = cluster_at(NEW, first_version=OLD)

    def versions(*machines):
        return [joining_version(cluster, role, machines) for role in MachineRole]

    assert versions(member("old"), member("new", "Joining", version=NEW)) == [OLD, OLD]
    assert versions(member("old"), member("new", version=NEW)) == [NEW, OLD]
    assert versions(member("new", version=NEW)) == [NEW, NEW]
