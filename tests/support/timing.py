"""Overrides of `entities.timing.TIMING`. A name that it does not have raises an error."""

from contextlib import ExitStack, contextmanager
from dataclasses import asdict

import pytest

from entities.timing import TIMING, Timing

_active = {}


@contextmanager
def override_timing(**seconds):
    """In this process, for the length of the block. Blocks may end in any order."""
    key = object()
    _active[key] = seconds
    try:
        _apply()
        yield
    finally:
        del _active[key]
        _apply()


def _apply():
    for overrides in (asdict(Timing()), *_active.values()):
        for name, value in overrides.items():
            setattr(TIMING, name, value)


@pytest.fixture
def timing():
    """`timing(machine_join=0)` holds in this process until the test ends."""
    with ExitStack() as stack:
        yield lambda **seconds: stack.enter_context(override_timing(**seconds))


def timing_env(directory, **seconds):
    """The environment in which a `fleetgraph` process, and its workers, use these timings."""
    Timing(**seconds)  # Python would only print an error in `sitecustomize`.
    folder = directory / "timing"
    folder.mkdir(parents=True, exist_ok=True)
    lines = [f"TIMING.{name} = {value!r}" for name, value in seconds.items()]
    source = "\n".join(["from entities.timing import TIMING", *lines])
    (folder / "sitecustomize.py").write_text(source)
    return {"PYTHONPATH": str(folder)}
