"""The order of the test files, and which of them share a pytest-xdist worker.

A worker starts its own copy of each session fixture. So the files that need a costly one run one
after another, and the worker stops it after the last of them. Long files come first and fast ones
last, so that the workers end together. All of this follows from fixtures and markers.
"""

import gc
from collections import defaultdict

import pytest

_COSTLY = ("lab_cluster", "chromium", "node_lab", "other_control_plane", "_shared_control_plane")
"""These session fixtures use CPU even while no test uses them."""

_needs = pytest.StashKey[set]()
"""The fixtures of a test's whole group."""
_running = {}


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported here stays until the end, so the garbage collector need never walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    files = defaultdict(list)
    for item in items:
        files[item.nodeid.partition("::")[0]].append(item)
    needs_of_groups = defaultdict(set)
    for path, tests in files.items():
        needs = {name for each in tests for name in each.fixturenames}
        group = _group(path, needs)
        needs_of_groups[group] |= needs
        for each in tests:
            each.stash[_needs] = needs_of_groups[group]
            if not each.get_closest_marker("xdist_group"):
                each.add_marker(pytest.mark.xdist_group(group))
    ordered = sorted(files.values(), key=_urgency, reverse=True)
    items[:] = [each for tests in ordered for each in tests]


def _group(path, needs):
    """A lab, or a browser with its server, starts too slowly for each worker to have one."""
    if "lab_cluster" in needs:
        return "lab"
    return path.rpartition("/")[0] if "chromium" in needs else path


def _urgency(tests):
    first = tests[0]
    slow = sum(bool(each.get_closest_marker("slow")) for each in tests)
    return (
        # Only a test that runs for minutes needs a timeout of its own.
        bool(slow) and any(each.get_closest_marker("timeout") for each in tests),
        *(name in first.stash[_needs] for name in _COSTLY),
        bool(slow) and first.nodeid.startswith("tests/system/"),
        slow,
        len(tests),
    )


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef, request):
    if fixturedef.scope == "session" and fixturedef.argname in (*_COSTLY, "site"):
        _running[fixturedef] = request
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """pytest starts a finished fixture again if a later test does ask for it."""
    for fixture in reversed(list(_running)):
        if nextitem and fixture.argname not in nextitem.stash[_needs]:
            fixture.finish(_running.pop(fixture))
