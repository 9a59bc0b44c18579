"""The questions that `can-i` answers. Each asks a scope what the use cases ask it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import partial
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from entities.access.accounts import Role
from entities.access.grant_inputs import MAX_SUBJECTS, Group, Subject
from entities.access.impersonation import group_name
from entities.access.rules import Action, Scope
from entities.base import Id, Model
from entities.errors import BadInput
from entities.names import Line
from entities.templates.field import near_matches


@dataclass(frozen=True)
class Permission:
    name: str
    covers: str
    test: Callable[[Scope, str | None, str | None], bool]
    """Takes a cluster and a namespace."""
    runs_in_cluster: bool = False
    """Whether on a process-hosted cluster it is for operators only."""


_RUN_IN_CLUSTER = (
    Action.CHANGE_RELEASE,
    Action.CHANGE_PLUGIN,
    Action.ISSUE_DIRECT_KUBECONFIG,
    Action.CHANGE_WORKLOAD,
    Action.DRAIN_NODE,
)


def _reads(scope: Scope, cluster: str | None, namespace: str | None) -> bool:
    return scope.role_on(cluster, namespace).includes(Role.VIEWER)


def _is_bound(least: Role, scope: Scope, cluster: str | None, namespace: str | None) -> bool:
    roles = (each for each in Role if each.includes(least))
    enough = {group_name(role, where) for role in roles for where in (None, namespace)}
    return not enough.isdisjoint(scope.groups_in(cluster or ""))


def _allows(action: Action, scope: Scope, cluster: str | None, namespace: str | None) -> bool:
    return scope.allows(action, cluster, namespace)


def _applies(scope: Scope, cluster: str | None, namespace: str | None) -> bool:
    """In a cluster, some manifest must be allowed there too: at the least, a release's."""
    return scope.allows(Action.APPLY) and (
        cluster is None or scope.allows(Action.CHANGE_RELEASE, cluster, namespace)
    )


def _permissions() -> Iterator[Permission]:
    yield Permission("read", "records and mirrored objects", _reads)
    viewer, member = partial(_is_bound, Role.VIEWER), partial(_is_bound, Role.MEMBER)
    yield Permission("kubectl-read", "get and watch, logs and live manifests", viewer, True)
    yield Permission("kubectl-write", "changes, Secrets, exec and port-forward", member, True)
    for action in Action:
        if action is not Action.MUTATE:
            name = action.name.lower().replace("_", "-")
            test = _applies if action is Action.APPLY else partial(_allows, action)
            yield Permission(name, action.covers, test, action in _RUN_IN_CLUSTER)


PERMISSIONS = {each.name: each for each in _permissions()}


def _known(name: str) -> str:
    if name not in PERMISSIONS:
        raise ValueError(f"is not an action; {near_matches(name, PERMISSIONS)}")
    return name


PermissionName = Annotated[Line, AfterValidator(_known)]


class SubjectIn(Model):
    """Somebody else to ask about. Sign-in rules are given only these claims."""

    name: Subject | None = None
    """A token's name, a sign-in's `userId`, or a proven email address."""
    groups: list[Group] = Field(default_factory=list, max_length=MAX_SUBJECTS)
    """A sign-in's groups, which only its issuer knows."""
    issuer: Line | None = None
    """The issuer of the address and groups, if several admit to the account."""

    @model_validator(mode="after")
    def _names_somebody(self) -> Self:
        if not (self.name or self.groups):
            raise BadInput.at("name", "name somebody, here or in `groups`")
        return self


class AccessAnswer(Model):
    """Whether somebody may do something, and why."""

    action: str
    """What was asked."""
    covers: str
    """What the action stands for."""
    allowed: bool
    """The answer."""
    role: Role | None = None
    """The account-wide role, if that is enough."""
    grants: list[str] = Field(default_factory=list)
    """Otherwise the grants, each of which is enough."""
    reason: str
    """The same, for people."""


class HeldGrant(Model):
    """One of the caller's own grants."""

    name: str
    """The grant's name."""
    role: Role
    """The role that it gives."""
    cluster_names: list[str]
    """The clusters in which it gives that at present."""
    namespaces: list[str]
    """Empty for the whole of each cluster."""
    expires_at: datetime | None = None
    """When it ends."""


class AccessSource(StrEnum):
    """What gives access."""

    TOKEN = "token"
    SIGN_IN_RULE = "sign_in_rule"
    GRANT = "grant"


class ClusterAccessEntry(Model):
    """One way in which somebody reaches a cluster."""

    source: AccessSource
    """A token's or a sign-in rule's account-wide role, or a grant."""
    name: str
    """The token's or the grant's name, or the rule's issuer."""
    id: Id | None = None
    """The token's or the grant's id."""
    subjects: list[str] = Field(default_factory=list)
    """Whom it names."""
    groups: list[str] = Field(default_factory=list)
    """A grant's groups."""
    issuer: str | None = None
    """Whose groups, addresses or claims those are."""
    claims: dict[str, list[str]] | None = None
    """The patterns that a rule's claims must match. Empty if it admits everybody."""
    role: Role
    """The role that it gives there."""
    is_operator: bool = False
    """Only operators are shown operators."""
    namespaces: list[str] = Field(default_factory=list)
    """Empty for the whole cluster."""
    expires_at: datetime | None = None
    """When it ends."""
