"""Converts between manifests and input models, using the models' annotations.

A manifest has not been through GraphQL's checks of keys and types, so they are made here.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from enum import Enum
from functools import cache
from inspect import isclass
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from entities.base import Document, HelmValues, Internal, Long, Model, NamedFile, TextValues
from entities.errors import Violation
from entities.records.record import MASK
from entities.templates.field import near_matches
from entities.yaml.helm import read_documents
from entities.yaml.located import Unquoted
from entities.yaml.reader import YamlError

_MAX_FAULTS = 50
_DEEPEST_GAP = 200
"""In dots, of which a label's key may have 130, and a wrong one any number."""
_INT_BITS = {int: 31, Long: 63}
_VERSION_KEY = re.compile(r"(tag|version)$", re.IGNORECASE)
# What follows a colon or a space in a mistyped key may be a secret.
_SHOWN_OF_A_KEY = re.compile(r"[\w./-]{0,63}")


@cache
def fields_of(model: type[Model]) -> dict[str, Any]:
    """The annotation of each key."""
    return {
        field.alias or name: dict[str, leaf]  # type: ignore[valid-type]
        if (leaf := next((it for it in (HelmValues, TextValues) if it in field.metadata), None))
        else field.annotation
        for name, field in model.model_fields.items()
        if Internal not in field.metadata
    }


@cache
def annotation_at(model: type[Model], path: str) -> Any:
    """None if the model has no such field."""
    key, _, rest = path.partition(".")
    annotation = fields_of(model).get(key)
    if not (rest and annotation):
        return annotation
    return annotation_at(inner, rest) if (inner := is_model(annotation)) else None


def is_model(annotation: Any) -> type[Model] | None:
    return wanted if _is(wanted := _bare(annotation), Model) else None


class Reading:
    """Turns one manifest into plain input. What has a fault is left out of it."""

    def __init__(self) -> None:
        self.faults: list[Violation] = []
        self._gaps: set[str] = set()

    def explains(self, violation: Violation) -> bool:
        """Whether a model's violation only follows from something that was left out."""
        steps = violation.path.split(".", _DEEPEST_GAP)
        return any(".".join(steps[: n + 1]) in self._gaps for n in range(len(steps)))

    def object(self, fields: Mapping[str, Any], given: Document, path: str = "") -> Document:
        read = {}
        for key, value in given.items():
            if key not in fields:
                self._unknown(key, fields, path)
            elif (each := self._value(fields[key], value, _below(path, key))) is not None:
                read[str(key)] = each
        return read

    def _unknown(self, key: str, fields: Mapping[str, Any], path: str) -> None:
        if len(self.faults) < _MAX_FAULTS:
            advice = near_matches(key, fields)
            if meant := re.match(r"did you mean (\w+)", advice):
                self._gaps.add(_below(path, meant[1]))
            shown = _SHOWN_OF_A_KEY.findall(key)[0]
            remark = "" if shown == key else ", or lacks the `: ` before its value"
            self._fault(_below(path, shown), f"is not a known key{remark}; {advice}")

    def _value(self, annotation: Any, given: Any, path: str) -> Any:
        wanted = _bare(annotation)
        if given is None:
            return None
        if wanted in (Any, HelmValues, TextValues):
            return _free(wanted, given, path)
        if _is(wanted, Model) or get_origin(wanted) is dict:
            return self._mapping(wanted, given, path)
        if get_origin(wanted) is list:
            if not isinstance(given, list):
                return self._fault(path, "must be a list")
            (item,) = get_args(wanted)
            return [self._value(item, each, f"{path}.{at}") for at, each in enumerate(given)]
        return self._scalar(wanted, given, path)

    def _mapping(self, wanted: Any, given: Any, path: str) -> Any:
        if given == MASK and HelmValues in get_args(wanted):
            return given
        if isinstance(given, str) and _is(wanted, NamedFile):
            return self._fault(
                path, "is a path, which only `fleetgraph apply` reads; send the file"
            )
        if not isinstance(given, dict):
            return self._fault(path, "must be a mapping of keys and values")
        if _is(wanted, Model):
            return self.object(fields_of(wanted), given, path)
        item = get_args(wanted)[1]
        return {str(key): self._value(item, each, _below(path, key)) for key, each in given.items()}

    def _scalar(self, wanted: Any, given: Any, path: str) -> Any:
        if wanted in (str, datetime) or _is(wanted, Enum):
            text = given.text if isinstance(given, Unquoted) else given
            return text if isinstance(text, str) else self._fault(path, "must be a string")
        value = given.value if isinstance(given, Unquoted) else given
        if wanted is bool:
            value = _for_helm(given, path) if isinstance(given, Unquoted) else given
            return value if isinstance(value, bool) else self._fault(path, "must be true or false")
        if isinstance(value, bool) or not isinstance(value, int | float):
            return self._fault(path, "must be a number, without quotes or a unit")
        if isinstance(given, Unquoted) and re.fullmatch(r"0[0-9]+", given.text):
            return self._fault(path, "has a leading zero; remove it, or write 0o644 for octal")
        bits = _INT_BITS.get(wanted)
        if bits and not (-(2**bits) <= value < 2**bits and value == int(value)):
            return self._fault(path, f"must be a whole number of at most {bits + 1} bits")
        return value

    def _fault(self, path: str, message: str) -> Any:
        self._gaps.add(path)
        if len(self.faults) < _MAX_FAULTS:
            self.faults.append(Violation(path, message))


def written(annotation: Any, stored: Any) -> Any:
    """The part of a stored value that an input of this type takes, as JSON values."""
    wanted = _bare(annotation)
    if _is(wanted, Model):
        return dict(_written_fields(wanted, stored))
    if get_origin(wanted) is list:
        return [written(get_args(wanted)[0], each) for each in stored]
    return stored.isoformat().replace("+00:00", "Z") if isinstance(stored, datetime) else stored


def _written_fields(model: type[Model], stored: Document) -> Iterator[tuple[str, Any]]:
    for key, annotation in fields_of(model).items():
        if stored.get(key) is not None:
            yield key, written(annotation, stored[key])


def _free(style: Any, given: Any, path: str) -> Any:
    if isinstance(given, dict):
        return {str(key): _free(style, each, key) for key, each in given.items()}
    if isinstance(given, list):
        return [_free(style, each, path) for each in given]
    if not isinstance(given, Unquoted):
        return given
    if style is HelmValues:
        return _for_helm(given, path)
    return given.text if style is TextValues else given.value


def _for_helm(scalar: Unquoted, key: str) -> Any:
    try:
        (document,) = read_documents(f"value: {scalar.text}")
    except YamlError:
        return scalar.text
    value = document.value["value"]
    if type(value) in (int, float) and _VERSION_KEY.search(key) and str(value) != scalar.text:
        # Helm would make the image tag 1.30 into 1.3, which nobody means.
        return scalar.text
    return scalar.value if type(scalar.value) is float and scalar.value == value else value


def _bare(annotation: Any) -> Any:
    """Without its constraints, and without None."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _bare(next(each for each in get_args(annotation) if each is not NoneType))
    return annotation


def _is(annotation: Any, base: type) -> bool:
    return get_origin(annotation) is None and isclass(annotation) and issubclass(annotation, base)


def _below(path: str, key: str) -> str:
    return f"{path}.{key}" if path else str(key)
