"""Waiting for things that happen in the background."""

import asyncio
import inspect
import socket
import time
from contextlib import ExitStack

_BLOCK = 200


async def eventually(probe, timeout=60, interval=0.1):
    """Call `probe` until it returns something true and passes its assertions; return that.

    The timeout only ends a test that would hang. It is no statement about speed.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = probe()
            if inspect.isawaitable(result):
                result = await result
            assert result, f"still {result!r} after {timeout} s"
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(interval)
        else:
            return result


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
