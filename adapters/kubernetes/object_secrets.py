"""The secrets in an object that is sent to a cluster. Its refusal may quote them."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_SHORTEST = 4


def secrets_in(subject: Any) -> list[str]:
    """The contents of Secrets and the values of containers' variables, at any depth."""
    return [each for each in _values(subject) if isinstance(each, str) and len(each) >= _SHORTEST]


def _values(subject: Any) -> Iterator[Any]:
    if isinstance(subject, list):
        for item in subject:
            yield from _values(item)
    elif isinstance(subject, dict):
        if subject.get("kind") == "Secret":
            yield from (subject.get("stringData") or {}).values()
            for encoded in (subject.get("data") or {}).values():
                yield encoded
                with suppress(ValueError):
                    yield base64.b64decode(encoded).decode()
        if isinstance(variables := subject.get("env"), list):
            yield from (each.get("value") for each in variables if isinstance(each, dict))
        yield from _values(list(subject.values()))
