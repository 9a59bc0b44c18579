"""A thread pool for blocking network calls, in which a peer that hangs delays no other."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

THREADS_PER_PEER = 16
SPARE_THREADS = 64
MAX_THREADS = 1024


@dataclass
class _Queue:
    waiting: deque[tuple[Future[Any], Callable[[], object]]] = field(default_factory=deque)
    threads: int = 0


class PeerThreads:
    """Each peer has a queue, which always gets one thread, and more while some are spare. They are
    limited because each competes with the event loop for the interpreter."""

    def __init__(self, name: str) -> None:
        self._threads = ThreadPoolExecutor(MAX_THREADS, name)
        self._lock = threading.Lock()
        self._queues: dict[Hashable, _Queue] = {}
        self._busy = 0

    async def run(self, peer: Hashable, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(peer, work))

    async def run_to_the_end(self, peer: Hashable, work: Callable[[], T]) -> T:
        """If the caller is cancelled after the work has begun, this waits for it to end."""
        job = self.submit(peer, work)
        outcome = asyncio.wrap_future(job)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            if not job.cancel():
                await asyncio.gather(outcome, return_exceptions=True)
            raise

    def submit(self, peer: Hashable, work: Callable[[], T]) -> Future[T]:
        """The work's log lines name the request that it is for."""
        outcome: Future[T] = Future()
        with self._lock:
            queue = self._queues.setdefault(peer, _Queue())
            queue.waiting.append((outcome, partial(copy_context().run, work)))
            has_spare = self._busy - len(self._queues) < SPARE_THREADS
            if not queue.threads or (has_spare and queue.threads < THREADS_PER_PEER):
                queue.threads += 1
                self._busy += 1
                self._threads.submit(self._serve, peer, queue)
        return outcome

    def _serve(self, peer: Hashable, queue: _Queue) -> None:
        while call := self._next(peer, queue):
            outcome, work = call
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(work())
                except BaseException as error:
                    outcome.set_exception(error)

    def _next(
        self, peer: Hashable, queue: _Queue
    ) -> tuple[Future[Any], Callable[[], object]] | None:
        with self._lock:
            if queue.waiting:
                return queue.waiting.popleft()
            queue.threads -= 1
            self._busy -= 1
            if not queue.threads:
                del self._queues[peer]
            return None
