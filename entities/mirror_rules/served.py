"""How a cluster serves a resource, by its CRD or by discovery."""

from collections.abc import Iterable
from dataclasses import dataclass

from entities.base import Document, objects_at, text_at
from entities.bindings.viewer_rules import viewer_rules
from entities.kubernetes.conditions import true_condition
from entities.mirror.descriptor import Source
from entities.mirror_rules.names import VERSION

_STAGES = {None: 0, "beta": 1, "alpha": 2}
_PAGE_SIZE = 80
"""An object can have 1.5 MiB."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    json_path: str
    is_wide: bool


@dataclass(frozen=True)
class Served:
    source: Source
    columns: tuple[Column, ...] = ()


def by_definition(resource: str, definition: Document) -> Served | None:
    """At the version that kubectl would choose."""
    versions = [each for each in objects_at(definition, "spec.versions") if each.get("served")]
    if not (versions and true_condition(definition, "Established")):
        return None
    version = min(versions, key=lambda each: _priority(text_at(each, "name")))
    columns = tuple(
        Column(
            text_at(it, "name"),
            text_at(it, "type"),
            text_at(it, "jsonPath"),
            bool(it.get("priority")),
        )
        for it in objects_at(version, "additionalPrinterColumns")
    )
    kind = text_at(definition, "spec.names.kind")
    return Served(_source(resource, text_at(version, "name"), kind), columns)


def by_discovery(resource: str, version: str, listed: Document) -> Served | None:
    """`listed` is an APIResourceList."""
    for each in objects_at(listed, "resources"):
        is_watchable = isinstance(verbs := each.get("verbs"), list) and "watch" in verbs
        if each.get("name") == resource.partition(".")[0] and is_watchable:
            return Served(_source(resource, version, text_at(each, "kind")))
    return None


def is_for_viewers(resource: str, parts_of_view: Iterable[Document]) -> bool:
    """Whether a viewer's grant lets kubectl list it."""
    plural, _, group = resource.partition(".")
    return any(
        group in rule["apiGroups"] and plural in rule["resources"] and "list" in rule["verbs"]
        for rule in viewer_rules(parts_of_view)
    )


def _source(resource: str, version: str, kind: str) -> Source:
    plural, _, group = resource.partition(".")
    api_version = f"{group}/{version}" if group else version
    # One check for all, since it labels a metric.
    return Source(api_version, plural, kind, "resources", resource, page_size=_PAGE_SIZE)


def _priority(version: str) -> tuple[int, int, int, str]:
    if found := VERSION.fullmatch(version):
        return _STAGES[found[2]], -int(found[1]), -int(found[3] or 0), ""
    return len(_STAGES), 0, 0, version
