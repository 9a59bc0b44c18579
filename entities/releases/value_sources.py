"""Values that a Secret or a ConfigMap in the cluster holds. No message quotes one."""

import re
from base64 import b64decode
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator

from entities.base import Document, Model
from entities.names import Line, Name
from entities.releases.values import check_values, check_values_yaml, values_file

MAX_SOURCES = 16
SOURCED_LABEL = "fleetgraph.io/values-from"
"""`true` on a Helm revision whose values may not be stored or shown, as some are from a source."""

_OBJECT_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_KEY = re.compile(r"[\w.-]{1,253}", re.ASCII)
_STEP = r"(?:[^.\\\[\]]|\\[.\\\[\]])+"
_TARGET = re.compile(rf"{_STEP}(?:\.{_STEP})*")


def _matching(pattern: re.Pattern[str], message: str) -> AfterValidator:
    def checked(text: str) -> str:
        if not pattern.fullmatch(text):
            raise ValueError(message)
        return text

    return AfterValidator(checked)


class HelmValuesSourceKind(StrEnum):
    """The kinds of object that can hold values."""

    Secret = "Secret"
    ConfigMap = "ConfigMap"


class HelmValuesSource(Model):
    """One entry of a Secret or a ConfigMap in the release's cluster."""

    kind: HelmValuesSourceKind
    """The object's kind."""
    name: Annotated[str, _matching(_OBJECT_NAME, "must be an object's name, such as shop-db")]
    """Its name."""
    namespace: Name | None = None
    """Its namespace; the release's by default."""
    key: Annotated[str, _matching(_KEY, "must be letters, digits, '.', '_' and '-'")] = (
        "values.yaml"
    )
    """The entry."""
    target_path: (
        Annotated[Line, _matching(_TARGET, "must be keys joined by dots, such as auth.password")]
        | None
    ) = None
    """The value that the entry's text becomes, such as `auth.password`. Without it the entry is a
    values file."""
    optional: bool = False
    """Whether a missing object or entry is left out. Otherwise the release waits for it."""
    trust_namespace: bool = False
    """Whether it is used although members of its namespace, who can edit it, may have fewer rights
    than the release."""

    def place(self, own_namespace: str) -> str:
        return self.namespace or own_namespace

    def api_path(self, own_namespace: str) -> str:
        return f"/api/v1/namespaces/{self.place(own_namespace)}/{self.kind.lower()}s/{self.name}"

    def described(self, own_namespace: str) -> str:
        return f"{self.kind} {self.name!r} in namespace {self.place(own_namespace)!r}"

    def file_in(self, found: Document | None) -> str:
        """The values file that the object stands for. Raises `ValueError`."""
        if (text := self._entry(found or {})) is None:
            if self.optional:
                return ""
            raise ValueError(f"has no key {self.key!r}" if found else "does not exist")
        try:
            if self.target_path is None:
                check_values_yaml(text)
                return text
            value: Any = text
            for step in reversed(re.findall(_STEP, self.target_path)):
                value = {re.sub(r"\\(.)", r"\1", step): value}
            return values_file(check_values(value), None).decode()
        except ValueError as error:
            advice = "" if self.target_path else "; for a single value, give a targetPath"
            raise ValueError(f"has a key {self.key!r} that {error}{advice}") from None

    def _entry(self, found: Document) -> str | None:
        data = found.get("data") or {}
        if self.kind is HelmValuesSourceKind.ConfigMap:
            if self.key in data:
                return str(data[self.key])
            data = found.get("binaryData") or {}
        try:
            return b64decode(data[self.key] or "").decode() if self.key in data else None
        except ValueError:
            raise ValueError(f"has a key {self.key!r} that is not UTF-8 text") from None


def is_sourced(labels: dict[str, str]) -> bool:
    return labels.get(SOURCED_LABEL) == "true"
