from entities.node_pools.autoscaling import decide
from entities.node_pools.demand import Survey, plan_demand
from entities.node_pools.replacement import hold_shrinking, plan_replacement
from entities.node_pools.scaling_state import without_surge
from tests.support.api.node_pools import NOW, machine_record, pool_record, size

POOL = pool_record(least=3, most=3, max_surge=2)
A, B, C = OLD = [machine_record(POOL, name) for name in "abc"]


def successor(old, phase, pool=POOL, **fields):
    name = old.metadata.name
    return machine_record(pool, f"new-{name}", phase, replaces=name, **fields)


def plan(machines, outdated=OLD, holders=(), pool=POOL, may_start=True):
    return plan_replacement(pool, machines, outdated, holders, NOW, may_start=may_start)


def started(replacement):
    return [old for old, _ in replacement.launch]


def test_no_more_than_the_surge_is_replaced_at_once_and_a_drain_counts():
    assert started(plan(OLD)) == [A, B]
    assert started(plan([*OLD, successor(A, "Joining")])) == [B]
    draining = A.model_copy(update={"marked_for_deletion": True, "is_replaced": True})
    machines = [draining, B, C, successor(A, "Running"), successor(B, "Launching")]
    assert plan(machines, [draining, B, C]).is_empty


def test_an_old_machine_goes_only_once_its_successor_is_a_ready_node_even_in_a_pause():
    def replaced(new):
        return plan([*OLD, new], may_start=False).replaced

    assert replaced(successor(A, "Joining")) == []
    assert replaced(successor(A, "Running", unready_since=NOW)) == []
    assert replaced(successor(A, "Running")) == [A]
    assert plan(OLD, may_start=False).is_empty


def test_a_machine_with_volumes_is_neither_started_on_nor_retired():
    assert started(plan(OLD, holders={"a"})) == [B, C]
    assert plan([*OLD, successor(A, "Running")], holders={"a"}).replaced == []


def test_the_first_machine_that_does_not_join_stops_the_rest():
    failed = successor(A, "Failed", error="JOIN_TIMEOUT")
    stopped = plan([*OLD, failed])
    assert (stopped.abandoned, stopped.launch) == ([failed], [])
    assert stopped.pool.last_failure.machine_name == "new-a"
    assert plan(OLD, pool=stopped.pool).is_empty


def test_when_the_change_is_taken_back_the_newcomer_goes():
    launching, joined = successor(A, "Launching"), successor(B, "Running")
    undone = plan([*OLD, launching, joined], outdated=[launching, joined])
    assert (undone.abandoned, undone.replaced, undone.launch) == ([launching], [joined], [])


def test_a_size_without_capacity_gives_way_to_the_next():
    pool = pool_record(sizes=[size("first"), size("second")])
    old = machine_record(pool, "a")
    refused = successor(old, "Launching", pool, error="CAPACITY")
    first = plan([old, refused], [old], pool=pool)
    assert first.abandoned == [refused]
    assert [each.name for _, each in plan([old], [old], pool=first.pool).launch] == ["second"]


def test_the_autoscaler_neither_trims_the_surge_nor_counts_its_failure():
    machines = [*OLD, successor(A, "Running"), successor(B, "Failed", error="JOIN_TIMEOUT")]
    decision = decide(POOL, without_surge(machines), NOW)
    assert (decision.retire, decision.launch, decision.pool.scaling.failed_attempts) == ([], [], 0)


def test_a_new_node_is_not_removed_as_idle_while_the_old_one_drains():
    pool = pool_record(scale_down_after_seconds=0)
    draining = A.model_copy(update={"marked_for_deletion": True, "is_replaced": True})
    machines, survey = [draining, successor(A, "Running")], Survey()
    survey.nodes = {"new-a": {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}}
    seen = survey, plan_demand([pool], machines, survey, NOW)
    assert decide(pool, machines, NOW, seen).retire == machines[1:]
    hold_shrinking(pool, machines, NOW)
    assert decide(pool, machines, NOW, seen).retire == []


def test_a_machine_that_waits_for_a_size_which_the_pool_has_given_up_is_launched_anew():
    waiting = machine_record(POOL, "a", "Launching", error="CAPACITY", of_size=size("former"))
    decision = decide(pool_record(), [waiting], NOW)
    assert (decision.retire, [each.name for each in decision.launch]) == ([waiting], ["medium"])
