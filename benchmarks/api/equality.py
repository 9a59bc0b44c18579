"""The check that every server does the same work: their answers must be equal."""

from collections.abc import Mapping
from typing import Any

import orjson

from benchmarks.api.load import BadAnswer


def require_equal(answers: Mapping[str, bytes]) -> None:
    """Each server's answer to one request, by its title. The first is the reference."""
    (reference, expected), *others = ((name, orjson.loads(each)) for name, each in answers.items())
    for name, answer in others:
        if found := _difference(expected, answer, "response"):
            raise BadAnswer(f"{name} differs from {reference}: {found}.")


def _difference(expected: Any, actual: Any, path: str) -> str | None:
    if isinstance(expected, dict) and isinstance(actual, dict):
        if odd := expected.keys() ^ actual.keys():
            return f"only one has {path}.{min(odd)}"
        parts = [(each, actual[key], f"{path}.{key}") for key, each in expected.items()]
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            return f"{path} has {len(actual)} items, not {len(expected)}"
        parts = [(each, actual[index], f"{path}[{index}]") for index, each in enumerate(expected)]
    else:
        # In Python, True == 1.
        is_same = type(expected) is type(actual) and expected == actual
        return None if is_same else f"{path} is {actual!r:.200}, not {expected!r:.200}"
    return next(filter(None, (_difference(*each) for each in parts)), None)
