"""What an admin writes for a grant. A value that is empty by mistake never widens one."""

import re
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from entities.access.accounts import Role
from entities.access.grants import EVERY_CLUSTER, GRANTS, GrantSpec
from entities.access.issuers import SUBJECT_PREFIX, is_email
from entities.base import Document, Model
from entities.bindings.namespaces import is_reserved
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput, Violation
from entities.labels import parse_selector
from entities.names import Line, Name, is_name
from entities.records.descriptor import ManifestKind, PublicKind
from entities.records.readiness import always_ready
from entities.records.record import MetadataIn
from entities.records.search import Matches, MatchFilterIn, NamedSearch, OneOf

MAX_SUBJECTS = 500
MAX_CLUSTER_NAMES = 1000
MAX_NAMESPACES = 100
GRANTED_ROLES = (Role.VIEWER, Role.MEMBER)


def issuer_of(subject: str) -> str | None:
    """The issuer in a sign-in's `userId`. No token's name has a colon."""
    found = re.fullmatch(rf"{SUBJECT_PREFIX}(https?://[^#\s]+)#.+", subject)
    return found[1] if found else None


def _subject(text: str) -> str:
    if is_name(text) or issuer_of(text):
        return text
    if is_email(text):
        return text.lower()
    raise ValueError(
        "must be a token's name, an email address, or a sign-in subject as `fleetgraph whoami` "
        "shows it: oidc:ISSUER_URL#SUB. There are no wildcards"
    )


def _group(text: str) -> str:
    if text.strip() in ("", "*"):
        raise ValueError("must not be empty, and there are no wildcards")
    return text


def _selector(text: str) -> str:
    if text.strip() == EVERY_CLUSTER:
        return EVERY_CLUSTER
    if not (terms := parse_selector(text)):
        raise ValueError(f"must not be empty; to mean every cluster, write '{EVERY_CLUSTER}'")
    if all(each.negated for each in terms):
        raise ValueError(
            "only excludes, so it would select every cluster that lacks the label; also require "
            "a label, as in 'env,env!=prod'"
        )
    return text


def _granted_role(role: object) -> object:
    if role not in GRANTED_ROLES:
        raise ValueError("must be viewer or member; admin and guest are account-wide roles")
    return role


Subject = Annotated[Line, AfterValidator(_subject)]
Group = Annotated[Line, AfterValidator(_group)]
_Selector = Annotated[str, StringConstraints(max_length=4096), AfterValidator(_selector)]


class GrantSpecIn(Model):
    """Who gets which role, and where. An update replaces all of it."""

    subjects: list[Subject] = Field(default_factory=list, max_length=MAX_SUBJECTS)
    """Token names, sign-in subjects as their `userId`, or email addresses that `issuer` proves."""
    groups: list[Group] = Field(default_factory=list, max_length=MAX_SUBJECTS)
    """Values of the `groups` claim from `issuer`, matched exactly."""
    issuer: Line | None = None
    """The URL of the issuer whose groups and addresses are meant. By default the one that the
    grant has, or else the only one that admits anybody to the account."""
    role: Annotated[Role, BeforeValidator(_granted_role)]
    """`viewer` or `member`."""
    cluster_selector: _Selector | None = None
    """A label selector that requires at least one label, or `*` for every cluster."""
    cluster_names: list[Name] = Field(default_factory=list, max_length=MAX_CLUSTER_NAMES)
    """Existing clusters, in place of `clusterSelector`."""
    namespaces: list[Name] | None = Field(default=None, max_length=MAX_NAMESPACES)
    """At least one. Leave it out for the whole of each cluster."""
    ttl_seconds: int | None = Field(default=None, ge=1, le=2**31 - 1)
    """How long it lasts, from when it first got a lifetime or was last renewed. Sending the same
    value again changes nothing."""

    @model_validator(mode="after")
    def _says_who_and_where(self) -> Self:
        BadInput.raise_for(self._faults())
        return self

    def _faults(self) -> Iterator[Violation]:
        if not (self.subjects or self.groups):
            yield Violation("subjects", "name somebody, here or in `groups`")
        if self.issuer is not None and not self.needs_issuer():
            yield Violation("issuer", "applies only to `groups` and email addresses; remove it")
        if bool(self.cluster_selector) == bool(self.cluster_names):
            yield Violation("clusterSelector", "give exactly one of this and `clusterNames`")
        if self.namespaces == []:
            yield Violation("namespaces", "must not be empty; for whole clusters, leave it out")
        for at, name in enumerate(self.namespaces or ()):
            if self.role is Role.MEMBER and is_reserved(name):
                yield Violation(
                    f"namespaces.{at}",
                    "its members would gain the whole cluster; grant that, or the role viewer",
                )

    def needs_issuer(self) -> bool:
        return bool(self.groups) or any(map(is_email, self.subjects))

    def spec(self, issuer: str | None) -> GrantSpec:
        given = self.document() | {"issuer": issuer}
        unique = {k: list(dict.fromkeys(v)) for k, v in given.items() if isinstance(v, list)}
        return GrantSpec.model_validate(given | unique)


class GrantIn(Model):
    """A role in some clusters, or in some of their namespaces."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name and labels."""
    spec: GrantSpecIn
    """Who gets which role, and where."""


class SearchGrants(NamedSearch):
    """Filters for grants; all must match."""

    subject: Annotated[MatchFilterIn | None, Matches("spec.subjects")] = None
    """Matches any of the subjects."""
    group: Annotated[MatchFilterIn | None, Matches("spec.groups")] = None
    """Matches any of the groups."""
    role: Annotated[MatchFilterIn | None, Matches("spec.role", OneOf(Role))] = None
    """Matches the role."""


def _without_empty_lists(manifest: Document, _record: Document) -> Document:
    return manifest | {"spec": {k: v for k, v in manifest["spec"].items() if v != []}}


GRANT = PublicKind(
    GRANTS,
    always_ready,
    ManifestKind(
        GrantIn,
        ("grant",),
        replaced=("spec",),
        means_stored=lambda path, given, _: path == "spec.issuer" and not given,
        lists={"spec.clusterNames": CLUSTERS},
        export=_without_empty_lists,
        kept_by_sets=("spec.ttlSeconds",),
    ),
)
