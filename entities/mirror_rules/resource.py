"""An object of any kind, as a mirror rule keeps it."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, StringConstraints

from entities.base import Document, Internal, Model, objects_at
from entities.kubernetes.conditions import Condition, ConditionStatus
from entities.mirror.descriptor import (
    IN_NAMESPACE,
    NAMESPACE,
    ByNamespace,
    MirroredKind,
    MirroredRecord,
    public_kind,
)
from entities.mirror_rules.paths import enclosing, without_indexes
from entities.mirror_rules.rule import FieldPath
from entities.names import Line
from entities.records import search
from entities.records.kind import CLUSTER_NAME, LABEL_TERMS, NAME, RECORD_ORDERS
from entities.records.search import Matches, MatchFilterIn, MatchType
from entities.records.visibility import InCluster

MAX_VALUE_LENGTH = 1024
RESOURCE, FOR_VIEWERS = "resource", "isForViewers"
_MAX_MATCHES = 20
_MAX_LEVELS = 8
"""To this depth a map is found by its path. Each level adds a term for each value."""


class ResourceField(Model):
    """One string, number or boolean of an object."""

    path: str
    """Where it is, such as `spec.dnsNames[0]`."""
    value: str
    """As text. One that may be a credential is masked."""


class PrinterColumn(Model):
    """One cell of the table that `kubectl get` prints."""

    name: str
    """The column's heading."""
    type: str
    """`string`, `integer`, `number`, `boolean` or `date`."""
    is_wide: bool = False
    """Whether only `-o wide` shows it."""
    value: str | None = None
    """As text, and a date as its timestamp. One that may be a credential is masked."""


class ResourceFacts(Model):
    resource: str
    """The plural and the group, such as `certificates.cert-manager.io`."""
    conditions: list[Condition] = Field(default_factory=list)
    """Its `status.conditions`."""
    columns: list[PrinterColumn] = Field(default_factory=list)
    """The printer columns of its CRD."""
    fields: list[ResourceField] = Field(default_factory=list)
    """The values at the paths that rules keep, and at those of its columns."""
    is_truncated: bool = False
    """Whether a limit has cut or left out some of its values."""
    is_for_viewers: Annotated[bool, Internal] = False
    mirror_id: Annotated[str, Internal]
    read_as: Annotated[str, Internal]
    """The version and the kind, so that a change of either changes the digest."""
    size: Annotated[int, Internal] = 0


class Resource(ResourceFacts, MirroredRecord):
    """An object of a kind that a `MirrorRule` names."""


class FieldMatchIn(Model):
    """A test of a kept field. In a list, any item may match."""

    path: FieldPath
    """A dotted path without indexes, such as `spec.dnsNames`."""
    value: Annotated[str, StringConstraints(max_length=MAX_VALUE_LENGTH)] | None = None
    """The exact value, as text. Leave it out for any."""
    negated: bool = False
    """Matches the objects that fail the test."""


class ConditionMatchIn(Model):
    """A test of a condition."""

    type: Line
    """Such as `Ready`."""
    status: ConditionStatus = ConditionStatus.TRUE
    """What its status must be; `True` by default."""
    negated: bool = False
    """Matches the objects that fail the test, including those without the condition."""


class SearchResources(ByNamespace):
    """Filters for the objects that rules mirror; all must match."""

    resource: Annotated[MatchFilterIn | None, Matches(RESOURCE)] = None
    """Matches the plural and the group, such as `certificates.cert-manager.io`."""
    kind: Annotated[MatchFilterIn | None, Matches("kind")] = None
    """Matches `kind`, such as `Certificate`."""
    fields: list[FieldMatchIn] | None = Field(default=None, max_length=_MAX_MATCHES)
    """Tests of kept fields. A path that is not kept is `BAD_INPUT`."""
    with_conditions: list[ConditionMatchIn] | None = Field(
        default=None, max_length=_MAX_MATCHES, alias="conditions"
    )
    """Tests of conditions."""

    def conditions(self) -> Iterator[search.Condition]:
        yield from super().conditions()
        for each in self.fields or ():
            yield _has_term("fields", _field_term(each.path, each.value), negated=each.negated)
        for it in self.with_conditions or ():
            yield _has_term("conditions", _condition_term(it.type, it.status), negated=it.negated)

    def named_resources(self) -> list[str] | None:
        """None unless the search is for some by name."""
        if self.resource and self.resource.match_type in (MatchType.EXACT, MatchType.ARRAY):
            return [str(each) for each in self.resource.values()]
        return None


def _has_term(filter_name: str, term: str, *, negated: bool) -> search.Condition:
    how = MatchType.NOT_IN_ARRAY if negated else MatchType.ARRAY
    match = MatchFilterIn(match_type=how, array=[term], not_in_array=[term])
    return search.Condition(filter_name, LABEL_TERMS, match)


# No label's key begins as these terms do.
def _field_term(path: str, value: str | None) -> str:
    return f".{path}" if value is None else f".{path}={value}"


def _condition_term(type_: str, status: str) -> str:
    return f"?{type_}={status}"


def _terms(record: Document) -> list[str]:
    terms = [_condition_term(each["type"], each["status"]) for each in record["conditions"]]
    for each in record["fields"]:
        path = without_indexes(each["path"])
        terms += [_field_term(it, None) for it in (*enclosing(path, _MAX_LEVELS), path)]
        terms.append(_field_term(path, each["value"]))
    return list(dict.fromkeys(terms))


def _is_ready(record: Document) -> bool:
    ready = (each for each in objects_at(record, "conditions") if each["type"] == "Ready")
    return all(each["status"] == ConditionStatus.TRUE for each in ready)


_NARROWEST_FIRST = (NAME, LABEL_TERMS, NAMESPACE, CLUSTER_NAME, RESOURCE, "kind")
RESOURCES = MirroredKind(
    Resource,
    "resource",
    "resources",
    key=(CLUSTER_NAME, RESOURCE, NAME, NAMESPACE),
    orders={**RECORD_ORDERS, NAME: NAME, "displayName": NAME},
    index_prefixes=(
        (),
        *((path,) for path in _NARROWEST_FIRST),
        IN_NAMESPACE,
        (CLUSTER_NAME, RESOURCE),
    ),
    # For a guest's `infra_search`.
    lookups=((NAME, "_id", *IN_NAMESPACE, FOR_VIEWERS), (*IN_NAMESPACE, NAME, "_id", FOR_VIEWERS)),
    further_terms=_terms,
    visibility=InCluster(namespace=NAMESPACE, unless_member={FOR_VIEWERS: True}),
    sources=(),
    namespaced=True,
    top_level=ResourceFacts,
)
RULED_RESOURCE = public_kind(RESOURCES, "Be ready, if it has that condition", _is_ready)
