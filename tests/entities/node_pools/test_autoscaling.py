import pytest
from hypothesis import given
from hypothesis import strategies as st

from entities.node_pools.autoscaling import REPLACEMENTS, decide
from entities.node_pools.demand import Survey, plan_demand
from entities.node_pools.fit import GPU, Needs
from tests.support.api.node_pools import (
    NOW,
    at,
    bound_pod,
    machine_record,
    pending_pod,
    pod_spec,
    pool_record,
    size,
)

READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
SMALL, SIMILAR, LARGE = size("small"), size("similar"), size("large", 8, 16)


def look(pools, machines=(), pods=(), moment=NOW, daemons=(), node=READY):
    survey = Survey(daemons=[Needs.of(each) for each in daemons])
    survey.nodes = {each.metadata.name: node for each in machines if each.joined_at}
    survey.add_pods(pods)
    return survey, plan_demand(pools, machines, survey, moment)


def growth(*arguments, **options):
    _, demand = look(*arguments, **options)
    return {name: [each.name for each in sizes] for name, sizes in demand.growth.items()}


def round_of(pool, machines=(), pods=(), moment=NOW):
    return decide(pool, machines, moment, look([pool], machines, pods, moment))


def retired(decision):
    return sorted(each.metadata.name for each in decision.retire)


def test_pending_pods_are_packed_onto_as_few_new_nodes_as_they_fit():
    pods = [pending_pod(cpu, "1Mi") for cpu in ("500m", "1500m", "500m", "1500m", "3")]
    assert len(round_of(pool_record(), pods=pods).launch) == 2


def test_daemon_sets_take_their_share_of_a_new_node_if_they_would_run_there():
    pools, pods = [pool_record()], [pending_pod("1900m")]
    assert not growth(pools, pods=pods, daemons=[pod_spec("200m")])
    assert growth(pools, pods=pods, daemons=[pod_spec("200m", nodeSelector={"a": "b"})])


@pytest.mark.parametrize(
    "pod",
    [
        pending_pod(reason="SchedulingGated"),
        pending_pod(message="pod has unbound immediate PersistentVolumeClaims"),
        pending_pod(message='persistentvolumeclaim "data" not found'),
        pending_pod() | {"status": {"phase": "Pending"}},
        pending_pod() | {"status": pending_pod()["status"] | {"nominatedNodeName": "a"}},
        pending_pod() | {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}},
    ],
)
def test_a_pod_that_does_not_wait_for_a_node_gets_none(pod):
    assert not growth([pool_record()], pods=[pod])


def test_machines_on_their_way_count():
    pool = pool_record()
    machines = [machine_record(pool, "a", "Launching"), machine_record(pool, "b", "Joining")]
    assert len(round_of(pool, machines, [pending_pod("2")] * 3).launch) == 1


def test_machines_that_the_minimum_brings_count():
    assert len(round_of(pool_record(least=2), pods=[pending_pod("2")] * 3).launch) == 3


def test_a_node_that_has_just_joined_counts_with_what_is_left_of_it():
    pool = pool_record()
    machines, pods = [machine_record(pool, "a", joined_at=NOW)], [bound_pod("a"), pending_pod()]
    assert not growth([pool], machines, pods)
    assert growth([pool], machines, [*pods, pending_pod()]) == {"pool": ["medium"]}
    assert growth([pool], machines, pods, at(60)) == {"pool": ["medium"]}


def test_a_pod_that_will_not_use_an_idle_node_neither_gets_another_nor_makes_it_flap():
    pool = pool_record(scale_down_after_seconds=0)
    machines = [machine_record(pool, "a")]
    decision = round_of(pool, machines, [pending_pod()])
    assert (decision.launch, decision.retire) == ([], [])
    cordoned = READY | {"spec": {"unschedulable": True}}
    assert growth([pool], machines, [pending_pod()], node=cordoned)


def test_one_pool_grows_for_a_pod_and_another_takes_what_it_cannot():
    gpu = pool_record("gpu", sizes=[size("gpu", gpus=1)])
    large, small = pool_record("large", sizes=[LARGE]), pool_record("small", most=1, sizes=[SMALL])
    for pools in ([gpu, large, small], [small, large, gpu]):
        assert growth(pools, pods=[pending_pod()]) == {"small": ["small"]}
        assert growth(pools, pods=[pending_pod(more={GPU: "1"})]) == {"gpu": ["gpu"]}
        assert growth(pools, pods=[pending_pod("2")] * 2) == {
            "small": ["small"],
            "large": ["large"],
        }
        assert not growth(pools, [machine_record(small, "a", "Joining")], [pending_pod()])


@pytest.mark.parametrize("trouble", [{"error": "CAPACITY"}, {"creation_time": at(-3600)}])
def test_a_pool_that_cannot_launch_leaves_its_pods_to_another(trouble):
    first, second = pool_record("first"), pool_record("second")
    stuck = machine_record(first, "a", "Launching", **trouble)
    assert growth([first, second], [stuck], [pending_pod()]) == {"second": ["medium"]}


def test_a_pool_of_several_sizes_takes_the_first_that_fits():
    pool = pool_record(sizes=[SMALL, LARGE])
    assert round_of(pool, pods=[pending_pod("1")]).launch == [SMALL]
    assert round_of(pool, pods=[pending_pod("4")]).launch == [LARGE]


def test_a_sold_out_size_gives_way_to_the_next_until_none_is_left():
    pool = pool_record(least=1, sizes=[SMALL, SIMILAR])
    first = decide(pool, [machine_record(pool, "a", "Launching", error="CAPACITY")], NOW)
    assert (first.launch, retired(first)) == ([SIMILAR], ["a"])

    last = [machine_record(pool, "b", "Launching", error="CAPACITY", of_size=SIMILAR)]
    second = decide(first.pool, last, at(5))
    assert (second.launch, second.retire) == ([], [])
    assert decide(second.pool, last, at(601)).launch == [SMALL]


def after_watching(pool, machines, pods_at, until):
    for second in range(0, until + 1, 60):
        decision = round_of(pool, machines, pods_at(second), at(second))
        pool = decision.pool
    return decision


def test_idle_nodes_go_after_the_delay_down_to_the_minimum():
    pool = pool_record(least=2)
    machines = [machine_record(pool, name) for name in "abcd"]
    pods = [
        bound_pod("a"),
        bound_pod("b", ownerReferences=[{"kind": "DaemonSet", "controller": True}]),
        bound_pod("b", annotations={"kubernetes.io/config.mirror": "1"}),
        bound_pod("c", phase="Succeeded"),
    ]
    assert retired(after_watching(pool, machines, lambda _: pods, 540)) == []
    assert retired(after_watching(pool, machines, lambda _: pods, 600)) == ["b", "c"]


def test_work_restarts_the_delay():
    pool = pool_record()
    machines = [machine_record(pool, "a")]
    assert not after_watching(pool, machines, lambda s: [bound_pod("a")] * (s == 300), 900).retire


def test_nothing_shrinks_on_old_knowledge():
    pool = pool_record()
    machines = [machine_record(pool, "a")]
    pool = after_watching(pool, machines, lambda _: [], 540).pool
    assert not decide(pool, machines, at(600)).retire
    assert not round_of(pool, machines, moment=at(3600)).retire


def test_a_working_node_is_not_given_up_for_one_that_has_yet_to_join():
    pool = pool_record(least=1, scale_down_after_seconds=0)
    machines = [machine_record(pool, "a"), machine_record(pool, "b", "Joining")]
    assert not round_of(pool, machines).retire


def test_a_callers_choice_is_left_alone_for_a_while():
    pool = pool_record(scale_down_after_seconds=0)
    pool.scaling.no_growth_until = pool.scaling.no_shrinking_until = at(300)
    machines = [machine_record(pool, "a")]
    assert not round_of(pool, machines).retire
    assert not round_of(pool, pods=[pending_pod()]).launch
    assert round_of(pool, machines, moment=at(300)).retire
    assert round_of(pool, pods=[pending_pod()], moment=at(300)).launch


def test_a_lower_maximum_takes_the_unfinished_and_the_idle_first():
    pool = pool_record(most=1)
    pool.scaling.idle_since = {"idle": NOW}
    machines = [machine_record(pool, "new", "Joining"), machine_record(pool, "idle")]
    assert retired(decide(pool, [*machines, machine_record(pool, "busy")], NOW)) == ["idle", "new"]


def test_lost_machines_go_at_once_and_are_replaced_a_few_at_a_time():
    pool = pool_record(least=8)
    first = decide(pool, [machine_record(pool, f"m{n}", "Lost") for n in range(8)], NOW)
    assert (len(first.retire), len(first.launch)) == (8, REPLACEMENTS)

    new = [machine_record(pool, f"n{n}") for n in range(REPLACEMENTS)]
    assert not round_of(first.pool, new, [pending_pod("2")] * 9, at(299)).launch
    assert len(decide(first.pool, new, at(300)).launch) == 8 - REPLACEMENTS


@pytest.mark.parametrize("phase", ["Failed", "Lost"])
def test_machines_that_never_join_end_the_launches(phase):
    pool, machines, launches = pool_record(least=4), [], []
    for second in range(0, 7200, 10):
        decision = decide(pool, machines, at(second))
        pool = decision.pool
        launches += [(second, len(decision.launch))] if decision.launch else []
        failure = {"joined_at": None, "creation_time": at(second), "console_tail": "panic"}
        machines = [machine_record(pool, "m", phase, error="X", **failure) for _ in decision.launch]
    assert launches == [(0, 4), (40, 1), (170, 1)]
    assert (pool.last_failure.message, pool.last_failure.console) == ("It met X.", "panic")


def test_only_a_machine_launched_after_a_failure_shows_that_it_is_over():
    pool = pool_record(least=4)
    old = machine_record(pool, "old")
    pool = decide(pool, [old, machine_record(pool, "a", "Failed")], NOW).pool
    assert len(decide(pool, [old], at(60)).launch) == 1
    decision = decide(pool, [old, machine_record(pool, "new", creation_time=at(60))], at(120))
    assert (len(decision.launch), decision.pool.last_failure) == (2, None)


@given(
    bounds=st.lists(st.integers(0, 6), min_size=2, max_size=2).map(sorted),
    phases=st.lists(st.sampled_from(["Launching", "Joining", "Running", "Lost"]), max_size=5),
    sold_out=st.booleans(),
    pods=st.integers(0, 8),
)
def test_a_round_ends_within_the_bounds(bounds, phases, sold_out, pods):
    pool = pool_record("pool", *bounds, sizes=[SMALL, SIMILAR], scale_down_after_seconds=0)
    error = "CAPACITY" if sold_out else None
    machines = [machine_record(pool, f"m{n}", each, error=error) for n, each in enumerate(phases)]
    decision = round_of(pool, machines, [pending_pod("2")] * pods)
    assert len(set(retired(decision))) == len(decision.retire)
    assert bounds[0] <= len(machines) - len(decision.retire) + len(decision.launch) <= bounds[1]
