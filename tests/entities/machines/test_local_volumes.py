import pytest

from entities.machines.local_volumes import VolumeIndex
from entities.node_pools.autoscaling import decide
from entities.node_pools.demand import Demand, Survey
from tests.support.api.node_pools import NOW, at, machine_record, pool_record
from tests.support.local_volumes import HOSTNAME, affinity, volume

POOL = pool_record()
MACHINE = machine_record(POOL, "a")
DRIVER = {"hostPath": None, "csi": {"driver": "any.test", "volumeHandle": "1"}}
ZONE = "topology.kubernetes.io/zone"


def is_held(phase="Bound", labels=None, **spec):
    found = volume("data", "a", **spec) | {"status": {"phase": phase}}
    nodes = [{"metadata": {"name": "a", "labels": labels}}] if labels else []
    return bool(VolumeIndex([found], nodes).on([MACHINE]))


@pytest.mark.parametrize(
    ("phase", "policy", "is_claimed", "expected"),
    [
        ("Bound", "Delete", True, True),
        ("Pending", "Delete", True, True),
        ("Released", "Retain", True, True),
        ("Available", "Retain", False, True),
        ("Released", "Delete", True, False),
        ("Failed", "Delete", True, False),
        ("Available", "Delete", False, False),
    ],
)
def test_a_volume_counts_while_it_is_claimed_or_retained(phase, policy, is_claimed, expected):
    claim = {} if is_claimed else {"claimRef": None}
    assert is_held(phase, persistentVolumeReclaimPolicy=policy, **claim) == expected


@pytest.mark.parametrize(
    "case",
    [
        {"hostPath": None, "local": {"path": "/disk"}},
        {"nodeAffinity": affinity("metadata.name", "a", part="matchFields")},
        {"nodeAffinity": affinity(HOSTNAME, "ip-1"), "labels": {HOSTNAME: "ip-1"}},
        {"nodeAffinity": affinity("disk", "fast"), "labels": {"disk": "fast"}},
        {"nodeAffinity": affinity("disk", operator="Exists"), "labels": {"disk": "fast"}},
        {"nodeAffinity": affinity("lvm.test/node", "a"), "labels": {"lvm.test/node": "a"}} | DRIVER,
    ],
)
def test_however_a_volume_is_tied_to_the_node_it_is_found(case):
    assert is_held(**case)


@pytest.mark.parametrize(
    "case",
    [
        {"nodeAffinity": affinity(HOSTNAME, "b")},
        {"nodeAffinity": affinity("rack", "a")},
        {"nodeAffinity": affinity(ZONE, MACHINE.spec.zone)} | DRIVER,
        {"nodeAffinity": affinity(HOSTNAME, operator="Exists")} | DRIVER,
        {"nodeAffinity": None} | DRIVER,
    ],
)
def test_network_disks_and_other_nodes_volumes_hold_nothing(case):
    assert not is_held(**case)


def retired(decision):
    return sorted(each.metadata.name for each in decision.retire)


@pytest.mark.parametrize(
    ("most", "holders", "expected", "over"),
    [(1, "c", "ab", 0), (1, "bc", "a", 1), (0, "abc", "", 3)],
)
def test_a_lower_maximum_takes_only_machines_without_volumes(most, holders, expected, over):
    pool = pool_record(most=most)
    decision = decide(pool, [machine_record(pool, n) for n in "abc"], NOW, holders=set(holders))
    assert (retired(decision), decision.launch) == (list(expected), [])
    assert decision.pool.scaling.kept_over_max == over


def test_another_idle_node_goes_in_the_place_of_one_with_volumes():
    pool = pool_record(least=1, scale_down_after_seconds=0)
    machines = [machine_record(pool, name) for name in "ab"]
    assert retired(decide(pool, machines, NOW, (Survey(), Demand()), {"a"})) == ["b"]


def test_times_from_a_clock_that_was_ahead_do_not_hold_a_pool_up():
    pool = pool_record(scale_down_after_seconds=100)
    pool.scaling.no_shrinking_until = pool.scaling.surveyed_at = at(9 * 3600)
    pool.scaling.idle_since = {"a": at(9 * 3600)}
    for second in range(0, 301, 100):
        decision = decide(pool, [MACHINE], at(second), (Survey(), Demand()))
        pool = decision.pool
    assert retired(decision) == ["a"]
