"""The faults. Each returns once the fleet has got over it, and notes how long that took."""

import asyncio
import signal
import socket
import time
from collections import defaultdict
from contextlib import contextmanager

from entities.timing import TIMING
from tests.support.waiting import eventually

HISTORY_LOST = "the change stream's history is gone"


class Faults:
    def __init__(self, environment):
        self._environment, self._mongo = environment, environment.mongo
        self.takeovers = defaultdict(list)
        """Seconds until a change in every cluster showed again."""
        self.pauses = defaultdict(list)
        """Seconds until a mutation that was sent after the fault was acknowledged."""

    async def kill_replica(self, replica, witness):
        with _timed(self.takeovers["a replica was killed"]):
            await replica.stop(signal.SIGKILL)
            await self._environment.mirrors.until_all_are_watched(witness)
        await replica.restart()

    async def stop_replica(self, replica, witness):
        """In the middle of a mutation, which it has to answer."""
        mirrors = self._environment.mirrors

        async def close_its_port():
            replica.process.send_signal(signal.SIGTERM)
            await eventually(lambda: _is_closed(replica.port))

        before = await mirrors.replicas()
        with _timed(self.takeovers["a replica got SIGTERM"]):
            await self._environment.load.create_around(replica, close_its_port)
            assert await asyncio.to_thread(replica.process.wait, 60) == 0
            assert len(before - await mirrors.replicas()) == 1, "its leases were not handed back"
            await mirrors.until_all_are_watched(witness)
        await replica.restart()

    async def freeze_replica(self, replica, witness, *, losing_history):
        async def take_over():
            with _timed(self.takeovers["a replica was frozen"]):
                await self._environment.mirrors.until_all_are_watched(witness)

        async def lose_history():
            # A batch of changes may be on its way to the replica.
            await asyncio.sleep(3)
            await self._mongo.lose_history()

        subscriber, losses = (
            self._environment.subscribers[replica],
            replica.output.count(HISTORY_LOST),
        )
        stretches = len(subscriber.stretches)
        replica.process.send_signal(signal.SIGSTOP)
        async with asyncio.TaskGroup() as meanwhile:
            meanwhile.create_task(take_over())
            meanwhile.create_task(asyncio.sleep(TIMING.lease + 1))
            if losing_history:
                meanwhile.create_task(lose_history())
        replica.process.send_signal(signal.SIGCONT)
        if losing_history:
            await eventually(lambda: replica.output.count(HISTORY_LOST) > losses, 120)
            await eventually(lambda: len(subscriber.stretches) > stretches, 120)

    async def step_primary_down(self):
        with _timed(self.pauses["the primary stepped down"]):
            await self._mongo.step_down()
            await self._until_acknowledging()

    async def kill_primary(self):
        primary = await self._mongo.primary()
        with _timed(self.pauses["the primary was killed"]):
            await primary.kill()
            await self._until_acknowledging()
        await primary.start()
        await self._mongo.until_whole()

    async def freeze_primary(self):
        primary = await self._mongo.primary()
        with _timed(self.pauses["the primary was frozen"]):
            primary.freeze()
            await self._until_acknowledging()
        primary.thaw()
        await self._mongo.until_whole()

    async def _until_acknowledging(self):
        acks, now = self._environment.load.acks, time.monotonic()
        known = len(acks)
        await eventually(lambda: any(each.sent > now for each in acks[known:]), 240)


def _is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@contextmanager
def _timed(durations):
    began = time.monotonic()
    yield
    durations.append(round(time.monotonic() - began, 1))
