"""Ends a session so that its transaction neither stays open nor holds up the event loop.

A Motor call goes on in its thread when its caller is cancelled. If the abort overtook a first
statement, that would begin a transaction which nobody ends, and which keeps its locks for a minute.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from pymongo.asynchronous.client_session import AsyncClientSession
from pymongo.client_session import ClientSession
from pymongo.cursor import Cursor

_turns: WeakKeyDictionary[ClientSession, threading.Lock] = WeakKeyDictionary()


@asynccontextmanager
async def ended_afterwards(session: AsyncClientSession) -> AsyncIterator[None]:
    """Aborts whatever was not committed. Motor's own `async with` does that on the event loop."""
    try:
        yield
    finally:
        if session.in_transaction:
            await asyncio.shield(session.end_session())
        else:
            await session.__aexit__(None, None, None)


@cache
def serialise_motor_sessions() -> None:
    """Serialise the calls of each session. Motor has no public hook for it."""
    from motor.frameworks import asyncio as framework

    run: Callable[..., Any] = framework.run_on_executor

    def run_in_turn(loop: object, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if (session := kwargs.get("session") or _session_of(*args)) is None:
            return run(loop, call, *args, **kwargs)
        turn = _turns.setdefault(session, threading.Lock())

        def in_turn() -> Any:
            with turn:
                return call(*args, **kwargs)

        return run(loop, in_turn)

    framework.run_on_executor = run_in_turn  # type: ignore[assignment]


def _session_of(receiver: object = None, *_: object) -> ClientSession | None:
    if isinstance(receiver, Cursor):
        return receiver.session
    return receiver if isinstance(receiver, ClientSession) else None
