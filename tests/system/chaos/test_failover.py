"""Three replicas on a three-member replica set, under mixed load, while both are broken."""

import asyncio
import itertools
import re
import time
from collections import Counter
from contextlib import asynccontextmanager
from statistics import median

import pytest

from tests.support.waiting import eventually
from tests.system.chaos.failover import ledger
from tests.system.chaos.failover.environment import open_environment
from tests.system.chaos.failover.faults import Faults
from tests.system.chaos.failover.load import DEVICES, PAGE, SORTS
from tests.system.chaos.failover.subscriber import EVENT_FIELDS, OF_THE_LOAD

pytestmark = pytest.mark.slow

MUTATIONS = 10_000
TURNS = 3
TAKEOVER_SECONDS = 30
LONGEST_LOAD_SECONDS = 1200
UNEXPECTED = re.compile(r"\[(?:error|critical) *\] (?!the database is down).*|Traceback.*")
TIMELINE = f"""query ($search: SearchEvents, $page: CursorPaginationIn) {{
  infra_listEvents(search: $search, pagination: $page) {{
    {PAGE} edges {{ node {{ {EVENT_FIELDS} }} }}
  }}
}}"""


async def test_nothing_is_lost_or_doubled_while_replicas_and_primaries_fail(
    tmp_path, mongod_path, at_full_size, figure
):
    size = {"clusters": 30, "election_seconds": 10}
    if not at_full_size:
        size = {"clusters": 9, "election_seconds": 4}
    async with open_environment(tmp_path, mongod_path, **size) as environment:
        faults, load = Faults(environment), environment.load
        await asyncio.gather(environment.scaler.build(), load.prepare())
        await environment.mirrors.until_all_are_watched(environment.replicas[0])
        figure("clusters of each replica", await environment.mirrors.until_shared_evenly(3))

        async with under_load(environment, workers=12 if at_full_size else 4):
            await (every_fault_in_turn if at_full_size else each_fault_once)(environment, faults)
        report(environment, faults, figure)

        await check_the_ledger(environment)
        await check_the_subscribers(environment)
        await environment.mirrors.until_all_are_watched(environment.replicas[0])
        assert (
            ledger.duplicate_machines(environment.scaler.launched, environment.scaler.asked_for)
            == []
        )
        for replica in environment.replicas:
            assert UNEXPECTED.findall(replica.whole_output) == []

    assert load.counts["stale reads"] == 0
    assert {each.action for each in load.acks} == {"create", "update", "delete"}
    assert (
        min(load.counts["names refused"], load.counts["long polls"], environment.scaler.resizes) > 0
    )
    if at_full_size:
        assert len(load.acks) > MUTATIONS
        assert max(itertools.chain(*faults.takeovers.values())) <= TAKEOVER_SECONDS


async def each_fault_once(environment, faults):
    frozen, killed, witness = environment.replicas
    await faults.stop_replica(witness, killed)
    async with asyncio.TaskGroup() as together:
        together.create_task(faults.freeze_replica(frozen, witness, losing_history=True))
        together.create_task(faults.kill_replica(killed, witness))
    await faults.step_primary_down()
    await faults.kill_primary()


async def every_fault_in_turn(environment, faults):
    """Each replica is killed and frozen, and each driver loses its history."""
    deadline = time.monotonic() + LONGEST_LOAD_SECONDS
    for turn in range(TURNS):
        frozen, killed, witness = (environment.replicas[(turn + n) % 3] for n in range(3))
        await faults.stop_replica(witness, killed)
        await environment.mirrors.until_shared_evenly(3)
        await faults.kill_replica(killed, witness)
        await faults.step_primary_down()
        await environment.mirrors.until_shared_evenly(3)
        await faults.freeze_replica(frozen, witness, losing_history=turn < 2)
        await faults.kill_primary()
        await faults.freeze_primary()
        await environment.mirrors.until_shared_evenly(3)
    while len(environment.load.acks) <= MUTATIONS and time.monotonic() < deadline:
        await faults.step_primary_down()
        await asyncio.sleep(15)


@asynccontextmanager
async def under_load(environment, workers):
    """Ends when every request has its answer. The subscribers go on listening."""
    load = environment.load
    await eventually(lambda: all(each.stretches for each in environment.subscribers.values()))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(environment.scaler.keep_resizing())
        for seed in range(workers):
            tasks.create_task(load.work(seed))
        for replica in environment.replicas:
            tasks.create_task(load.poll(replica))
        yield
        load.is_ending = environment.scaler.is_ending = True
    await load.settle_doubts()


async def check_the_ledger(environment):
    acks, events = (
        environment.load.acks,
        await environment.client.nodes(TIMELINE, search=OF_THE_LOAD),
    )
    assert ledger.lost(acks, events) == []
    assert ledger.doubled(acks, events) == []
    assert ledger.broken_versions(acks) == []
    assert ledger.given_twice(acks, "name") == []
    assert ledger.given_twice(acks, "address") == []
    records = [
        each for sort in SORTS.values() for each in await environment.client.nodes(sort.list)
    ]
    assert ledger.as_expected(records) == ledger.expected_records(acks)


async def check_the_subscribers(environment):
    acks = environment.load.acks
    devices = ledger.expected_records([each for each in acks if each.kind == DEVICES.kind])

    def have_caught_up():
        for subscriber in environment.subscribers.values():
            assert ledger.unheard(acks, subscriber.stretches[-1], is_open=True) == []
            assert subscriber.devices == devices
        return True

    await eventually(have_caught_up, 120, interval=0.5)
    for subscriber in environment.subscribers.values():
        for stretch in subscriber.stretches:
            assert ledger.unheard(acks, stretch, is_open=False) == []
            assert ledger.heard_twice(stretch) == []


def report(environment, faults, figure):
    acks, subscribers = environment.load.acks, environment.subscribers.values()
    figure("acknowledged mutations", f"{len(acks)} {dict(Counter(a.action for a in acks))}")
    figure("seconds of load", round(acks[-1].answered - acks[0].answered))
    figure("median seconds of a mutation", round(median(a.answered - a.sent for a in acks), 3))
    figure("answers that were replays", environment.client.replays)
    for name, count in environment.load.counts.items():
        figure(name, count)
    for cause, count in environment.client.setbacks.items():
        figure(f"attempts repeated after '{cause}'", count)
    figure("pool resizes", environment.scaler.resizes)
    figure("machines launched", len(environment.scaler.launched))
    figure("events heard", [sum(len(s.heard) for s in each.stretches) for each in subscribers])
    figure("connections of each subscriber", [each.connections for each in subscribers])
    figure("RESYNCs on an open connection", [each.resyncs_in_place for each in subscribers])
    for fault, seconds in faults.takeovers.items():
        figure(f"seconds until every cluster was mirrored again after {fault}", seconds)
    for fault, seconds in faults.pauses.items():
        figure(f"seconds until mutations were acknowledged again after {fault}", seconds)
