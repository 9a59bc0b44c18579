"""Threads for calls that block on somebody else, shared so that a hanging peer delays no other."""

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
class _Lane:
    waiting: deque[tuple[Future[Any], Callable[[], object]]] = field(default_factory=deque)
    threads: int = 0


class PeerThreads:
    """Calls to one peer queue in its lane. A lane always has one thread, and more while some are
    spare: each competes with the event loop for the interpreter."""

    def __init__(self, name: str) -> None:
        self._threads = ThreadPoolExecutor(MAX_THREADS, name)
        self._lock = threading.Lock()
        self._lanes: dict[Hashable, _Lane] = {}
        self._busy = 0

    async def run(self, peer: Hashable, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(peer, work))

    def submit(self, peer: Hashable, work: Callable[[], T]) -> Future[T]:
        """The work's log lines name the request that it is for."""
        outcome: Future[T] = Future()
        with self._lock:
            lane = self._lanes.setdefault(peer, _Lane())
            lane.waiting.append((outcome, partial(copy_context().run, work)))
            has_spare = self._busy - len(self._lanes) < SPARE_THREADS
            if not lane.threads or (has_spare and lane.threads < THREADS_PER_PEER):
                lane.threads += 1
                self._busy += 1
                self._threads.submit(self._serve, peer, lane)
        return outcome

    def _serve(self, peer: Hashable, lane: _Lane) -> None:
        while call := self._next(peer, lane):
            outcome, work = call
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(work())
                except BaseException as error:
                    outcome.set_exception(error)

    def _next(self, peer: Hashable, lane: _Lane) -> tuple[Future[Any], Callable[[], object]] | None:
        with self._lock:
            if lane.waiting:
                return lane.waiting.popleft()
            lane.threads -= 1
            self._busy -= 1
            if not lane.threads:
                del self._lanes[peer]
            return None
