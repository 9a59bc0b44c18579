"""Comparing a manifest with what a viewer sees of its record.

No secret is on the stored side, so no result can answer a guess at one. Of a secret, only whether
it is there is compared, which its mask shows to every viewer.
"""

from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from entities.base import Document, Model
from entities.charts.repo_url import masked_url
from entities.events.event import FieldChange
from entities.manifests.fields import is_model
from entities.manifests.plan import Step, manifest_of
from entities.records.record import MASK
from entities.registry import MANIFEST_KINDS

_ENVELOPE = ("displayName", "metadata")
_UNSET: tuple[object, ...] = (None, False, [], {})
_URL_SCHEMES = ("http://", "https://", "oci://")


class Comparison:
    def __init__(self, step: Step, record: Document | None) -> None:
        self._step, self._kind, self._record = step, MANIFEST_KINDS[step.kind], record
        self.changes: list[FieldChange] = []
        self.not_compared: list[str] = []
        stored = manifest_of(step.kind, record) if record else {}
        self._fields(step.wanted, step.given, stored, "")
        self.changes.sort(key=lambda each: each.path)

    def _fields(self, wanted: Model, given: Document | None, stored: Document, prefix: str) -> None:
        """Without `given`, all of `wanted` replaces what is stored."""
        for name, field in type(wanted).model_fields.items():
            key, value = field.alias or name, getattr(wanted, name)
            path, old = prefix + key, stored.get(key)
            is_name = path in ("kind", "apiVersion", self._step.kind.stored.name_path)
            if is_name or (given is not None and not _is_given(field, key, value, given)):
                continue
            if self._record and old is None and not self._is_readable(path):
                self.not_compared += [path] if value and value != MASK else []
            elif not field.repr or self._is_secret(path):
                self._secret(path, value, old)
            elif isinstance(value, Model):
                inner = None if given is None or path in self._kind.replaced else given.get(key)
                self._fields(value, inner, old or {}, f"{path}.")
            else:
                # In an update, the empty text removes a value. In what is replaced, it is one.
                self._value(path, None if value == "" and given and old is None else value, old)

    def _value(self, path: str, value: Any, stored: Any) -> None:
        if isinstance(value, Model):
            self._fields(value, None, stored or {}, f"{path}.")
        elif isinstance(value, dict):
            for key in value.keys() | (stored or {}).keys():
                self._plain(f"{path}.{key}", value.get(key), (stored or {}).get(key))
        elif isinstance(value, list) and any(isinstance(each, Model) for each in value):
            for at, (new, old) in enumerate(zip_longest(value, stored or ())):
                self._value(f"{path}.{at}", new, old)
        elif isinstance(value, str) and value.startswith(_URL_SCHEMES) and value != stored:
            self._url(path, masked_url(value), stored)
        else:
            self._plain(path, to_jsonable_python(value), stored)

    def _url(self, path: str, masked: str, stored: Any) -> None:
        if masked == stored:
            self.not_compared.append(path)
        else:
            self._plain(path, masked, stored)

    def _plain(self, path: str, new: Any, old: Any) -> None:
        is_same = new == old or (new in _UNSET and old in _UNSET)
        if not (is_same or (self._record and self._kind.means_stored(path, new, old))):
            self.changes.append(FieldChange(path=path, before=old, after=to_jsonable_python(new)))

    def _secret(self, path: str, new: Any, old: Any) -> None:
        if new in (MASK, {MASK: MASK}):
            return
        if new and old:
            self.not_compared.append(path)
        elif new or old:
            self.changes.append(FieldChange(path=path, redacted=True))

    def _is_secret(self, path: str) -> bool:
        return any(fnmatchcase(path, each) for each in self._step.kind.descriptor.secret_paths)

    def _is_readable(self, path: str) -> bool:
        """Whether the record has such a field, so that its absence means that it is not set."""
        assert self._record
        if path.partition(".")[0] in _ENVELOPE:
            return True
        if self._step.model is not self._kind.input:
            return False
        descriptor = self._step.kind.descriptor
        model: type[Model] | None = descriptor.stored.model
        if descriptor.model_of:
            model = descriptor.model_of(self._record)
        for key in path.split("."):
            if model is None:
                return True
            fields = {each.alias or name: each for name, each in model.model_fields.items()}
            if key not in fields:
                return False
            model = is_model(fields[key].annotation)
        return True


def _is_given(field: FieldInfo, key: str, value: Any, given: Document) -> bool:
    """A validator may have moved a value from one field to another. A revert may give None."""
    if value is None:
        return key in given and given[key] is None
    return key in given or field.default is None
