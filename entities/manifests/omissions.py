"""What becomes of the fields that an earlier apply set, and that a manifest now leaves out."""

import hashlib
import json
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from entities.base import Document, Model, value_at
from entities.manifests.apply import KeptField
from entities.manifests.fields import annotation_at, fields_of, is_model
from entities.manifests.ownership import NO_SET, Owners
from entities.manifests.plan import Step
from entities.records.kind import NAME
from entities.records.record import MASK
from entities.registry import MANIFEST_KINDS

_NEVER = "stays, because it never reverts by omission. To change it, give the new value."


@dataclass(frozen=True)
class Values:
    """A record's fields, at the paths of its manifest."""

    document: Document = field(repr=False)
    seal: str = ""
    """Stands for the secrets that `document` does not show: it changes whenever one does."""


@dataclass(frozen=True)
class Omissions:
    step: Step
    set_name: str
    owners: Owners = field(repr=False)

    def completed(self, before: Values) -> Step:
        """The step as if its manifest gave the default of each field that reverts, and also the
        keys of its maps that others wrote."""
        if self.set_name == NO_SET:
            return self.step
        given, kind = deepcopy(self.step.given), MANIFEST_KINDS[self.step.kind]
        reverted = [path for path in self._omitted(self.set_name) if self._reverts(path, before)]
        for path in self._maps:
            stored = value_at(before.document, path) or {}
            rest = {key: it for key, it in stored.items() if f"{path}.{key}" not in reverted}
            if stored:
                _put(given, path, rest | (value_at(given, path) or {}))
        for path in self._defaults.keys() & reverted:
            _put(given, path, deepcopy(self._defaults[path]))
        for path in kind.kept_by_sets:
            if value_at(given, path) is None and (kept := value_at(before.document, path)):
                _put(given, path, kept)
        return self.step if given == self.step.given else self.step.giving(given)

    def kept(self, after: Values) -> list[KeptField]:
        """The omitted fields that are not at their defaults afterwards, each with its remedy."""
        found: dict[str, str] = {}
        for owner in self.owners if self.set_name == NO_SET else (NO_SET, self.set_name):
            for path in self._omitted(owner):
                if not self._is_default(path, after) and (why := self._why(owner, path, after)):
                    found[path] = why
        return [KeptField(path=path, message=why) for path, why in sorted(found.items())]

    def owners_after(self, after: Values) -> Owners:
        listed, own = dict(self._listed()), self.owners.get(self.set_name, {})
        owners = {
            owner: {
                path: digest
                for path, digest in fields.items()
                if digest == self._digest(path, after)
                and (owner != NO_SET or (self._may_revert(path) and path not in listed))
            }
            for owner, fields in self.owners.items()
        }
        still_own = owners.get(self.set_name, {})
        # The mask writes nothing, so it neither takes a field nor gives it up.
        owners[self.set_name] = (still_own if self.set_name == NO_SET else {}) | {
            path: digest
            for path, value in listed.items()
            for digest in [self._digest(path, after)]
            if (value or self._may_revert(path))
            and (value not in (MASK, {MASK: MASK}) or own.get(path) == digest)
        }
        return {owner: fields for owner, fields in owners.items() if fields or owner != NO_SET}

    @property
    def _maps(self) -> list[str]:
        merged = MANIFEST_KINDS[self.step.kind].merged_maps
        paths = ("metadata.labels", "metadata.annotations", *merged)
        return [path for path in paths if annotation_at(self.step.model, path)]

    @property
    def _defaults(self) -> Document:
        declared = {"displayName": self.step.name, **MANIFEST_KINDS[self.step.kind].reverts}
        return {path: it for path, it in declared.items() if annotation_at(self.step.model, path)}

    def _listed(self) -> Iterator[tuple[str, Any]]:
        maps, kind = self._maps, MANIFEST_KINDS[self.step.kind]

        def below(model: type[Model], given: Document, prefix: str) -> Iterator[tuple[str, Any]]:
            for key, annotation in fields_of(model).items():
                path, value = prefix + key, given.get(key)
                if value is None or path in (NAME, self.step.kind.stored.name_path):
                    continue
                if path in maps:
                    yield from ((f"{path}.{each}", it) for each, it in value.items())
                elif path not in kind.reverts and (inner := is_model(annotation)):
                    yield from below(inner, value, f"{path}.")
                else:
                    yield kind.stored_at.get(path, path), value

        return below(self.step.model, self.step.given, "")

    def _omitted(self, owner: str) -> list[str]:
        if not (owned := self.owners.get(owner)):
            return []
        listed = dict(self._listed())
        return [path for path in owned if path not in listed]

    def _map_of(self, path: str) -> str | None:
        return next((each for each in self._maps if path.startswith(f"{each}.")), None)

    def _may_revert(self, path: str) -> bool:
        return path in self._defaults or self._map_of(path) is not None

    def _reverts(self, path: str, before: Values) -> bool:
        sets = set(self._holders(path, before)) - {NO_SET}
        return sets == {self.set_name} and not self._is_default(path, before)

    def _holders(self, path: str, values: Values) -> list[str]:
        digest = self._digest(path, values)
        return sorted(owner for owner, fields in self.owners.items() if fields.get(path) == digest)

    def _is_default(self, path: str, values: Values) -> bool:
        value = self._value(path, values)
        if self._map_of(path):
            return value is None
        if path not in self._defaults or (values.seal and self._is_secret(path)):
            return False
        return bool((value or None) == (self._defaults[path] or None))

    def _why(self, owner: str, path: str, after: Values) -> str | None:
        holders = self._holders(path, after)
        if not self._may_revert(path):
            return _NEVER if owner == self.set_name and owner in holders else None
        if owner == self.set_name != NO_SET:
            others = [each for each in holders if each not in (NO_SET, owner)]
            cause = f"the set {others[0]!r} gives it" if others else "it was changed meanwhile"
            return f"stays, because {cause}."
        if owner not in holders or (self.set_name != NO_SET and holders != [NO_SET]):
            return None
        earlier = "an earlier apply" if self.set_name == NO_SET else "an apply without a set"
        return f"stays as {earlier} set it. To remove it, {self._remedy(path)}."

    def _remedy(self, path: str) -> str:
        if (within := self._map_of(path)) and self.set_name == NO_SET:
            return f"give {within} without it, or as {{}}"
        if within or self._defaults[path] is None:
            return "apply it once in a set, and then leave it out"
        return f"give it as {json.dumps(self._defaults[path])}"

    def _value(self, path: str, values: Values) -> Any:
        if within := self._map_of(path):
            return (value_at(values.document, within) or {}).get(path[len(within) + 1 :])
        return value_at(values.document, path)

    def _is_secret(self, path: str) -> bool:
        return any(fnmatchcase(path, each) for each in self.step.kind.descriptor.secret_paths)

    def _digest(self, path: str, values: Values) -> str:
        text = json.dumps(self._value(path, values), sort_keys=True, default=str)
        if MASK in text or self._is_secret(path):
            text += values.seal
        return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _put(document: Document, path: str, value: Any) -> None:
    *parents, key = path.split(".")
    for each in parents:
        document = document.setdefault(each, {})
    document[key] = value
