"""A release's values, as the file that Helm reads. No message quotes a key or a value."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

from entities.yaml.helm import MAX_DEPTH, read_documents
from entities.yaml.reader import MAX_VALUES, YamlError

MAX_KEY_CHARACTERS = 1022
"""YAML looks 1024 characters ahead for a key's colon, and the quotes count."""

# Helm reads JSON with its YAML parser, which refuses or folds these unless they are escaped. It
# also refuses the surrogate pairs that would escape an emoji, so everything else stays as it is.
_NOT_RAW_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def values_file(values: dict[str, Any] | None, values_yaml: str | None) -> bytes:
    """The map as JSON or, without one, the text untouched. Check them first."""
    if values_yaml and not values:
        return values_yaml.encode()
    # Helm drops an unterminated last line whose length is a multiple of 4096.
    return f"{_json(values or {})}\n".encode()


def layered(texts: Iterable[str]) -> str:
    """Values files as one, whose documents Helm merges as it would the files."""
    bare = (text.removeprefix("\ufeff") for text in texts)
    return "---\n".join(text if text.endswith("\n") else f"{text}\n" for text in bare)


def check_values_yaml(text: str) -> None:
    """Raise `ValueError` for text that `helm install -f` would refuse.

    Helm takes empty text, a byte order mark, repeated keys, and several documents, which it merges.
    """
    for document in read_documents(text, MAX_VALUES):
        if not isinstance(document.value, dict):
            raise YamlError(
                "must be a mapping of `key: value` lines", document.line, document.column
            )


def check_values(values: dict[str, Any]) -> dict[str, Any]:
    """Raise `ValueError` for a map that no values file can express."""
    if not isinstance(values, dict):
        raise ValueError("must be a map of keys to values")
    _check(values, 1)
    return values


def same_json(one: Any, other: Any) -> bool:
    """Unlike `==`, this tells 1 from true, as a chart and the API server do."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def same_to_helm(one: Any, other: Any) -> bool:
    """Helm holds every number as a double."""
    return same_json(_with_doubles(one), _with_doubles(other))


def _with_doubles(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_doubles(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_doubles(each) for each in value]
    return float(value) if type(value) is int else value


def _check(value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        for key, item in value.items():
            _check_key(key)
            _check(item, depth + 1)
    elif isinstance(value, list):
        for item in value:
            _check(item, depth + 1)
    else:
        _check_scalar(value)


def _check_key(key: Any) -> None:
    if not isinstance(key, str):
        raise ValueError("has a key that is not a string")
    _check_scalar(key)
    if len(_json(key)) - 2 > MAX_KEY_CHARACTERS:
        raise ValueError(f"has a key of more than {MAX_KEY_CHARACTERS} characters; shorten it")


def _check_scalar(value: Any) -> None:
    if isinstance(value, str):
        if _HALF_CHARACTER.search(value):
            raise ValueError("has a string with half a surrogate pair; send valid Unicode")
    elif isinstance(value, int | float):
        # No response can carry a wider whole number, so it would break every read of the release.
        fits = -(2**63) <= value < 2**64 if isinstance(value, int) else math.isfinite(value)
        if not fits:
            raise ValueError("has a number that is not finite or too large; send it as a string")
    elif value is not None:
        raise ValueError("has a value that JSON cannot express")


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return _NOT_RAW_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
