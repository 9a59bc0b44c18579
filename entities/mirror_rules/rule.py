"""Mirror rules: which further resources are mirrored, in which clusters, with which fields."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator, Field

from entities.base import Model
from entities.labels import Selector, selects
from entities.mirror_rules.names import resource_name
from entities.mirror_rules.paths import field_path
from entities.names import Line
from entities.records.descriptor import ManifestKind, PublicKind
from entities.records.kind import Kind
from entities.records.readiness import by_checks
from entities.records.record import MetadataIn
from entities.records.search import Matches, MatchFilterIn, NamedSearch
from entities.records.status import ReconciledRecord
from entities.records.visibility import Hidden

MAX_RESOURCES = 40
"""In a rule, and in a cluster by all rules together. Each is a watch, and with those of the default
kinds they must fit a client's 100 connections and the 128 streams that an agent keeps for us."""
MAX_FIELDS = 50


def _not_empty(selector: str) -> str:
    if not selector.strip():
        raise ValueError("must not be empty; for every cluster, leave it out")
    return selector


ResourceName = Annotated[Line, AfterValidator(resource_name)]
FieldPath = Annotated[Line, AfterValidator(field_path)]


class MirrorRuleSpec(Model):
    """What is mirrored, and where."""

    resources: list[str]
    """Each as its plural and group."""
    cluster_selector: str | None = None
    """Selects the clusters by their labels; null for all."""
    fields: list[str] | None = None
    """What is kept besides metadata, conditions and printer columns."""


class MirrorRule(ReconciledRecord):
    """Has objects of further kinds mirrored. Its checks sum up each resource."""

    spec: MirrorRuleSpec
    """What is mirrored, and where."""

    def selects(self, labels: Mapping[str, str] | None) -> bool:
        return not self.marked_for_deletion and selects(self.spec.cluster_selector or "", labels)


class MirrorRuleSpecIn(Model):
    """What to mirror, and where. An update replaces all of it."""

    resources: list[ResourceName] = Field(min_length=1, max_length=MAX_RESOURCES)
    """Each as its plural and group, such as `certificates.cert-manager.io`. Never Secrets."""
    cluster_selector: Annotated[Selector, AfterValidator(_not_empty)] | None = None
    """A label selector. Leave it out for every cluster."""
    fields: list[FieldPath] | None = Field(default=None, max_length=MAX_FIELDS)
    """Dotted paths to keep, such as `spec.dnsNames`. What may be a credential is masked."""

    def spec(self) -> MirrorRuleSpec:
        return MirrorRuleSpec(
            resources=list(dict.fromkeys(self.resources)),
            cluster_selector=self.cluster_selector,
            fields=list(dict.fromkeys(self.fields or ())) or None,
        )


class MirrorRuleIn(Model):
    """Has objects of further kinds mirrored."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name and labels."""
    spec: MirrorRuleSpecIn
    """What to mirror, and where."""


class SearchMirrorRules(NamedSearch):
    """Filters for mirror rules; all must match."""

    resource: Annotated[MatchFilterIn | None, Matches("spec.resources")] = None
    """Matches any of the resources."""


MIRROR_RULES = Kind(MirrorRule, "mirror rule", "mirrorrules", visibility=Hidden.FROM_GUESTS)
MIRROR_RULE = PublicKind(
    MIRROR_RULES,
    by_checks(lambda _, check: check.reason == "FORBIDDEN"),
    ManifestKind(MirrorRuleIn, ("mirrorRule",), replaced=("spec",)),
)


@dataclass
class Wanted:
    """What all rules together ask of one resource in one cluster."""

    has_room: bool
    """False if `MAX_RESOURCES` others come before it."""
    fields: set[str] = field(default_factory=set)
    rules: list[str] = field(default_factory=list, compare=False)


def wanted_in(labels: Mapping[str, str] | None, rules: Iterable[MirrorRule]) -> dict[str, Wanted]:
    """By resource, for a cluster with these labels. Older rules come first."""
    wanted: dict[str, Wanted] = {}
    for rule in sorted((each for each in rules if each.selects(labels)), key=lambda it: it.id):
        for resource in rule.spec.resources:
            entry = wanted.setdefault(resource, Wanted(has_room=len(wanted) < MAX_RESOURCES))
            entry.fields.update(rule.spec.fields or ())
            entry.rules.append(rule.metadata.name)
    return wanted
