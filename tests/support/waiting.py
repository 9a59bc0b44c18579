"""Waiting for things that happen in the background."""

import asyncio
import inspect
import socket
import time
from contextlib import ExitStack

from adapters.system.tasks import stop

_BLOCK = 200
_LONGEST_PAUSE = 0.5


async def eventually(probe, timeout=60, interval=0.1):
    """Call `probe` until it returns something true and passes its assertions; return that.

    The timeout only ends a test that would hang. It is no statement about speed. The pauses grow
    from `interval` as the wait goes on, so that probing leaves the CPU to the awaited work.
    """
    began = time.monotonic()
    while True:
        try:
            result = probe()
            if inspect.isawaitable(result):
                result = await result
            assert result, f"still {result!r} after {timeout} s"
        except AssertionError:
            if (waited := time.monotonic() - began) > timeout:
                raise
            await asyncio.sleep(max(interval, min(waited / 5, _LONGEST_PAUSE)))
        else:
            return result


async def alongside(work, *background, timeout=120):
    """The result of `work`, which must end while everything in `background` is still running."""
    main, *others = tasks = [asyncio.ensure_future(each) for each in (work, *background)]
    try:
        done, _ = await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await stop(*tasks)
    for ended in done.intersection(others):
        raise AssertionError(f"background work ended first, with {ended.result()!r}")
    assert done, f"still at work after {timeout} s"
    return main.result()


def calls_to(monkeypatch, owner, name):
    """A list that gets the positional arguments of each call, for counting a loop's turns."""
    calls, function = [], getattr(owner, name)

    def noted(*arguments, **options):
        calls.append(arguments)
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, noted)
    return calls


def free_port():
    """A port that stays free until its taker listens there, and while that is restarted.

    It lies below the ports that the system and hosted control planes choose from, in a block that
    no other test process uses.
    """
    return next(_ports)


def _unclaimed_ports():
    # Binding a block's first port claims the block until this process ends.
    with ExitStack() as claims:
        for first in range(12_000, 20_000, _BLOCK):
            if claim := _bound(first):
                claims.enter_context(claim)
                for port in range(first + 1, first + _BLOCK):
                    if probe := _bound(port):
                        probe.close()
                        yield port


def _bound(port):
    attempt = socket.socket()
    try:
        attempt.bind(("127.0.0.1", port))
    except OSError:
        attempt.close()
        return None
    return attempt


_ports = _unclaimed_ports()
