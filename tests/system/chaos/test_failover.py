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
from tests.system.chaos.failover.faults import Faults
from tests.system.chaos.failover.load import DEVICES, PAGE, SORTS
from tests.system.chaos.failover.scene import open_scene
from tests.system.chaos.failover.subscriber import EVENT_FIELDS, OF_THE_LOAD

pytestmark = pytest.mark.slow

MUTATIONS = 10_000
FULL_LOAD = {"workers": 12, "pause": 0}
BRIEF_LOAD = {"workers": 4, "pause": 0.3}
"""Without pauses, the load takes all the CPU that there is."""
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
    async with open_scene(tmp_path, mongod_path, **size) as scene:
        faults, load = Faults(scene), scene.load
        await asyncio.gather(scene.scaler.build(), load.prepare())
        await scene.mirrors.until_all_are_watched(scene.replicas[0])
        figure("clusters of each replica", await scene.mirrors.until_shared_evenly(3))

        async with under_load(scene, **FULL_LOAD if at_full_size else BRIEF_LOAD):
            await (every_fault_in_turn if at_full_size else each_fault_once)(scene, faults)
        report(scene, faults, figure)

        await check_the_ledger(scene)
        await check_the_subscribers(scene)
        await scene.mirrors.until_all_are_watched(scene.replicas[0])
        assert ledger.duplicate_machines(scene.scaler.launched, scene.scaler.asked_for) == []
        for replica in scene.replicas:
            assert UNEXPECTED.findall(replica.whole_output) == []

    assert load.counts["stale reads"] == 0
    assert {each.action for each in load.acks} == {"create", "update", "delete"}
    assert min(load.counts["names refused"], load.counts["long polls"], scene.scaler.resizes) > 0
    if at_full_size:
        assert len(load.acks) > MUTATIONS
        assert max(itertools.chain(*faults.takeovers.values())) <= TAKEOVER_SECONDS


async def each_fault_once(scene, faults):
    frozen, killed, witness = scene.replicas
    await faults.stop_replica(witness, killed)
    async with asyncio.TaskGroup() as together:
        together.create_task(faults.freeze_replica(frozen, witness, losing_history=True))
        together.create_task(faults.kill_replica(killed, witness))
    await faults.step_primary_down()
    await faults.kill_primary()


async def every_fault_in_turn(scene, faults):
    """Each replica is killed and frozen, and each driver loses its history."""
    deadline = time.monotonic() + LONGEST_LOAD_SECONDS
    for turn in range(TURNS):
        frozen, killed, witness = (scene.replicas[(turn + n) % 3] for n in range(3))
        await faults.stop_replica(witness, killed)
        await scene.mirrors.until_shared_evenly(3)
        await faults.kill_replica(killed, witness)
        await faults.step_primary_down()
        await scene.mirrors.until_shared_evenly(3)
        await faults.freeze_replica(frozen, witness, losing_history=turn < 2)
        await faults.kill_primary()
        await faults.freeze_primary()
        await scene.mirrors.until_shared_evenly(3)
    while len(scene.load.acks) <= MUTATIONS and time.monotonic() < deadline:
        await faults.step_primary_down()
        await asyncio.sleep(15)


@asynccontextmanager
async def under_load(scene, workers, pause):
    """Ends when every request has its answer. The subscribers go on listening."""
    load = scene.load
    await eventually(lambda: all(each.stretches for each in scene.subscribers.values()))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(scene.scaler.keep_resizing())
        for seed in range(workers):
            tasks.create_task(load.work(seed, pause))
        for replica in scene.replicas:
            tasks.create_task(load.poll(replica))
        yield
        load.is_ending = scene.scaler.is_ending = True
    await load.settle_doubts()


async def check_the_ledger(scene):
    acks, events = scene.load.acks, await scene.client.nodes(TIMELINE, search=OF_THE_LOAD)
    assert ledger.lost(acks, events) == []
    assert ledger.doubled(acks, events) == []
    assert ledger.broken_versions(acks) == []
    assert ledger.given_twice(acks, "name") == []
    assert ledger.given_twice(acks, "address") == []
    records = [each for sort in SORTS.values() for each in await scene.client.nodes(sort.list)]
    assert ledger.as_expected(records) == ledger.expected_records(acks)


async def check_the_subscribers(scene):
    acks = scene.load.acks
    devices = ledger.expected_records([each for each in acks if each.kind == DEVICES.kind])

    def have_caught_up():
        for subscriber in scene.subscribers.values():
            assert ledger.unheard(acks, subscriber.stretches[-1], is_open=True) == []
            assert subscriber.devices == devices
        return True

    await eventually(have_caught_up, 120, interval=0.5)
    for subscriber in scene.subscribers.values():
        for stretch in subscriber.stretches:
            assert ledger.unheard(acks, stretch, is_open=False) == []
            assert ledger.heard_twice(stretch) == []


def report(scene, faults, figure):
    acks, subscribers = scene.load.acks, scene.subscribers.values()
    figure("acknowledged mutations", f"{len(acks)} {dict(Counter(a.action for a in acks))}")
    figure("seconds of load", round(acks[-1].answered - acks[0].answered))
    figure("median seconds of a mutation", round(median(a.answered - a.sent for a in acks), 3))
    figure("answers that were replays", scene.client.replays)
    for name, count in scene.load.counts.items():
        figure(name, count)
    for cause, count in scene.client.setbacks.items():
        figure(f"attempts repeated after '{cause}'", count)
    figure("pool resizes", scene.scaler.resizes)
    figure("machines launched", len(scene.scaler.launched))
    figure("events heard", [sum(len(s.heard) for s in each.stretches) for each in subscribers])
    figure("connections of each subscriber", [each.connections for each in subscribers])
    figure("RESYNCs on an open connection", [each.resyncs_in_place for each in subscribers])
    for fault, seconds in faults.takeovers.items():
        figure(f"seconds until every cluster was mirrored again after {fault}", seconds)
    for fault, seconds in faults.pauses.items():
        figure(f"seconds until mutations were acknowledged again after {fault}", seconds)
