"""The catalogue of service templates. The same models read its file and make its GraphQL types."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self
from urllib.parse import quote

from pydantic import Field, model_validator

from entities.base import Deprecated, Document, Internal, Model
from entities.charts.chart import ChartName, RepoUrl, VersionRange
from entities.errors import BadInput, Violation
from entities.templates.field import CatalogueModel, InputField, TextRule, ValuePath, near_matches

_NO_CUSTOM_RESOURCE = Deprecated("Always null: a template installs a Helm chart.")
_PLACE = ("name", "namespace")
_PLACEHOLDER = re.compile(r"\$\$|\$\{(?P<key>[^}]*?)(?P<escaped>\|url)?\}")


class OutputField(CatalogueModel):
    """One fact that an installed template gives, such as its host or password."""

    name: str = Field(min_length=1)
    """Identifies it in `HelmRelease.outputs`."""
    label: str
    """The name to show to people."""
    description: str = ""
    """What it is for."""
    value: Annotated[str, Internal]


class ServiceOutput(Model):
    """One fact about an installed template."""

    name: str
    """As in the template's `outputs`."""
    label: str
    """The name to show to people."""
    description: str
    """What it is for."""
    value: str
    """Its value for this release."""


class MresTemplate(Model):
    """Something to create inside an installed service. No template has any."""

    name: str
    """Identifies it within its template."""
    display_name: str
    """The name to show to people."""
    description: str
    """What it is."""
    api_version: str | None = None
    """The API group and version of its custom resource."""
    kind: str | None = None
    """The kind of its custom resource."""
    fields: list[InputField]
    """What it asks for."""
    outputs: list[OutputField]
    """What it gives."""


class TemplateChart(CatalogueModel):
    name: ChartName
    repository: RepoUrl | None = None
    """None for a built-in chart."""
    version: VersionRange = ""
    plain_http: bool = False


class KeptSecret(CatalogueModel):
    """A Secret that outlives an uninstall with the data. A reinstall must reuse its values."""

    name: str
    keys: dict[str, ValuePath]


class MsvcTemplateEntry(CatalogueModel):
    """A service that `infra_installManagedService` installs from a few answers."""

    name: str = Field(min_length=1)
    """Identifies it within its category."""
    display_name: str
    """The name to show to people."""
    description: str = ""
    """What it installs."""
    logo_url: str = ""
    """The address of a picture; empty when there is none."""
    active: bool = True
    """False when it can no longer be installed. Its releases keep their outputs."""
    name_rule: TextRule | None = None
    """What the release's name must look like, beyond the rules for every release."""
    fields: list[InputField] = Field(default_factory=list)
    """What it asks for."""
    outputs: list[OutputField] = Field(default_factory=list)
    """What its releases give."""
    api_version: Annotated[str | None, _NO_CUSTOM_RESOURCE] = None
    """The API group and version of a custom resource."""
    kind: Annotated[str | None, _NO_CUSTOM_RESOURCE] = None
    """The kind of a custom resource."""
    resources: Annotated[
        list[MresTemplate], Deprecated("Always empty: nothing is created inside a service.")
    ] = Field(default_factory=list)
    """What can be created inside the service."""
    chart: Annotated[TemplateChart, Internal]
    values: Annotated[Document, Internal] = Field(default_factory=dict)
    passwords: Annotated[list[ValuePath], Internal] = Field(default_factory=list)
    kept_secret: Annotated[KeptSecret | None, Internal] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _refuse(
            *_repeats("fields", "name", [field.name for field in self.fields]),
            *_repeats("outputs", "name", [output.name for output in self.outputs]),
            *self._clashing_paths(),
            *self._unknown_placeholders(),
            *self._unknown_kept_paths(),
            *(
                Violation(key, "has no meaning here; remove it")
                for key in ("apiVersion", "kind", "resources")
                if self.document().get(key)
            ),
        )
        return self

    def paths(self) -> dict[str, str]:
        """Each place in this entry that names a path in the chart's values, and that path."""
        named = {f"passwords.{i}": path for i, path in enumerate(self.passwords)}
        for i, field in enumerate(self.fields):
            named |= {f"fields.{i}.paths.{j}": path for j, path in enumerate(field.paths)}
        return named

    def _clashing_paths(self) -> Iterator[Violation]:
        seen: list[str] = []
        for place, path in self.paths().items():
            if path in _PLACE and any(path in placeholders(each.value) for each in self.outputs):
                yield Violation(place, f"would give the placeholder {path} two meanings")
            for other in seen:
                if f"{path}.".startswith(f"{other}.") or other.startswith(f"{path}."):
                    yield Violation(place, f"overlaps {other}, which is set already")
            seen.append(path)

    def _unknown_placeholders(self) -> Iterator[Violation]:
        known = (*_PLACE, *self.paths().values())
        texts = {f"outputs.{i}.value": (each.value, known) for i, each in enumerate(self.outputs)}
        if self.kept_secret:
            texts["keptSecret.name"] = (self.kept_secret.name, _PLACE)
        for place, (text, allowed) in texts.items():
            for key in placeholders(text):
                if key not in allowed:
                    advice = near_matches(key, allowed)
                    yield Violation(place, f"has the unknown placeholder {key!r}; {advice}")

    def _unknown_kept_paths(self) -> Iterator[Violation]:
        texts = [field for field in self.fields if field.fixed and field.input_type == "String"]
        allowed = [*self.passwords, *(field.paths[0] for field in texts)]
        for key, path in self.kept_secret.keys.items() if self.kept_secret else ():
            if path not in allowed:
                reason = "must be the path of a password or of a fixed String field"
                yield Violation(
                    f"keptSecret.keys.{key}", f"{reason}; {near_matches(path, allowed)}"
                )


class MsvcTemplate(CatalogueModel):
    """A category of service templates."""

    category: str = Field(min_length=1)
    """Identifies it."""
    display_name: str
    """The name to show to people."""
    items: list[MsvcTemplateEntry] = Field(default_factory=list)
    """Its templates."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        _refuse(*_repeats("items", "name", [item.name for item in self.items]))
        return self


class CatalogueFile(CatalogueModel):
    categories: list[MsvcTemplate]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        _refuse(*_repeats("categories", "category", [each.category for each in self.categories]))
        return self


def placeholders(text: str) -> list[str]:
    return [found["key"] for found in _PLACEHOLDER.finditer(text) if found["key"] is not None]


def filled(text: str, known: Mapping[str, Any]) -> str:
    """One pass: `${key|url}` is percent-encoded, `$$` is a dollar, and a missing key is empty."""

    def replacement(found: re.Match[str]) -> str:
        if found["key"] is None:
            return "$"
        value = known.get(found["key"])
        plain = "" if value is None else value if isinstance(value, str) else json.dumps(value)
        return quote(plain, safe="") if found["escaped"] else plain

    return _PLACEHOLDER.sub(replacement, text)


def _repeats(owner: str, key: str, names: Sequence[str]) -> Iterator[Violation]:
    for index, name in enumerate(names):
        if name in names[:index]:
            yield Violation(f"{owner}.{index}.{key}", f"repeats {name!r}; rename or remove one")


def _refuse(*violations: Violation) -> None:
    BadInput.raise_for(violations)
