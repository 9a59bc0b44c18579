import asyncio
import threading
from contextlib import contextmanager

import pytest

from adapters.system.peer_threads import SPARE_THREADS, THREADS_PER_PEER, PeerThreads
from tests.support.waiting import eventually


@contextmanager
def hanging(threads, peers, calls):
    """Yields the peers of the calls that have begun."""
    begun, over = [], threading.Event()
    for peer in range(peers):
        for _ in range(calls):
            threads.submit(peer, lambda peer=peer: (begun.append(peer), over.wait()))
    try:
        yield begun
    finally:
        over.set()


async def test_hanging_peers_take_the_spare_threads_and_leave_every_other_peer_one():
    threads = PeerThreads("test")
    with hanging(threads, peers=10, calls=30) as begun:
        await eventually(lambda: len(begun) >= 10 + SPARE_THREADS)
        assert await asyncio.wait_for(threads.run("healthy", lambda: 7), 60) == 7
        assert len(begun) == 10 + SPARE_THREADS
        assert max(map(begun.count, range(10))) == THREADS_PER_PEER
    await eventually(lambda: len(begun) == 300 and not threads._queues)


async def test_a_call_that_is_given_up_in_the_queue_never_runs():
    threads, ran = PeerThreads("test"), []
    with hanging(threads, peers=1, calls=THREADS_PER_PEER):
        assert threads.submit(0, lambda: ran.append(True)).cancel()
    await eventually(lambda: not threads._queues)
    assert ran == []


async def test_a_failure_reaches_its_caller_alone():
    threads = PeerThreads("test")
    with pytest.raises(ZeroDivisionError):
        await threads.run("peer", lambda: 1 / 0)
    assert await threads.run("peer", int) == 0
