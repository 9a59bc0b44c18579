"""The inputs of `test_same_as_helm.py`: each `case_*` function of each module here is one.

A case gets a `HelmPair` as `pair`, and any fixtures that it names after that. It does the same
thing to `pair.plain` and to `pair.ours`; the test then compares the objects of both.
"""

import pkgutil
from importlib import import_module

import pytest


def all_cases():
    """By name. A case's pytest marks are in its `pytestmark`."""
    cases = {}
    for found in pkgutil.iter_modules(__path__):
        pytest.register_assert_rewrite(f"{__name__}.{found.name}")
        members = vars(import_module(f"{__name__}.{found.name}"))
        for name, case in members.items():
            if name.startswith("case_"):
                cases[f"{found.name}.{name.removeprefix('case_')}"] = case
    return cases
