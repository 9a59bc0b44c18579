"""What differs between two versions of a record, in a form that a viewer may read.

They are compared leaf by leaf, so that no secret is shown as part of a larger value.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cache
from inspect import isclass
from typing import Any, get_args, get_origin

from entities.base import Document, Internal, Model
from entities.events.event import FieldChange
from entities.records.kind import Kind
from entities.records.record import MASK, Record, Sealed
from entities.registry import RecordKind

_NOT_INTENT = {
    *(field.alias for name, field in Record.model_fields.items() if name != "display_name"),
    *("status", "syncStatus", "history", "summary", "upgrade"),
    *(f"metadata.{key}" for key in ("generation", "creationTimestamp", "deletionTimestamp")),
} - {"sealed"}
# The server generates these, so a creation or a deletion does not list them.
_OWN_CREDENTIALS = {"sealedPki", "sealedLeaves", "sealedToken"}
_PUBLISHED_BY_RESOLVERS = {"spec", "paused", "deletionProtection"}


def field_changes(
    kind: Kind[Any], before: Document | None, after: Document | None
) -> list[FieldChange]:
    """The changes by path. None stands for a record that does not exist.

    Status and bookkeeping are left out. Secrets and sealed parts are compared, but never shown.
    """
    public = RecordKind.covering(kind)
    model_of = public.descriptor.model_of if public else None
    model = model_of(after or before or {}) if model_of else kind.model
    secrets = public.descriptor.secret_paths if public else ()
    changes = _compare("", model, before or {}, after or {}, secrets)
    if before is None or after is None:
        changes = (c for c in changes if not _is_blank(c) and c.path not in _OWN_CREDENTIALS)
    return sorted(changes, key=lambda each: each.path)


def _compare(
    path: str, model: type[Model] | None, old: Any, new: Any, secrets: Sequence[str]
) -> Iterator[FieldChange]:
    if old == new or path in _NOT_INTENT:
        return
    if model is Sealed or MASK in (old, new) or any(fnmatchcase(path, each) for each in secrets):
        if old or new:
            yield FieldChange(path=path, redacted=True)
        return
    olds, news = _parts(old), _parts(new)
    if not (olds or news):
        yield FieldChange(path=path, before=_plain(old), after=_plain(new))
        return
    if (old and not olds) or (new and not news):
        # A free-form value that changed its shape: the single value here, the parts below.
        before, after = (None, _plain(new)) if olds else (_plain(old), None)
        yield FieldChange(path=path, before=before, after=after)
    shown = _shown_fields(model) if model and isinstance(old or new, dict) else None
    for key in olds.keys() | news.keys():
        if shown is None or key in shown:
            inner = model if shown is None else shown[key]
            below = f"{path}.{key}" if path else key
            yield from _compare(below, inner, olds.get(key), news.get(key), secrets)


def _parts(value: Any) -> Document:
    """A list of plain values counts as one value."""
    if isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        return {str(index): each for index, each in enumerate(value)}
    return value if isinstance(value, dict) else {}


@cache
def _shown_fields(model: type[Model]) -> dict[str, type[Model] | None]:
    """The fields that may be compared, each with the model of its value or of its list's items."""
    return {
        alias: inner
        for name, field in model.model_fields.items()
        for alias, inner in [(field.alias or name, _model_in(field.annotation))]
        if Internal not in field.metadata or inner is Sealed or alias in _PUBLISHED_BY_RESOLVERS
    }


def _model_in(annotation: Any) -> type[Model] | None:
    if get_origin(annotation) is None:
        return annotation if isclass(annotation) and issubclass(annotation, Model) else None
    if get_origin(annotation) is dict:
        # Its keys are not fields. A map of sealed values is one secret.
        return Sealed if Sealed in get_args(annotation) else None
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value


def _is_blank(change: FieldChange) -> bool:
    values = (change.before, change.after)
    return not change.redacted and all(each in (None, "", [], {}) for each in values)
