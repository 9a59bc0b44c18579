"""Who may do what, and see what. No other package compares roles.

A use case names its `Action`, with the cluster that it is on if there is one, to `Caller.require`
or `Caller.may`. It reads through `store.records(kind, caller.scope)`, and the store adds
`Scope.visible` to each query. A result that callers share is keyed by the scope.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any

from entities.access.accounts import TOKENS, Me, Role, Token
from entities.access.grants import GRANTS, Right
from entities.access.impersonation import Impersonation, group_name, user_name
from entities.access.reach import NOTHING, Reach
from entities.base import Document
from entities.errors import Forbidden
from entities.events.event import AUDIT, Audience
from entities.records.conditions import NotIn
from entities.records.kind import Kind
from entities.records.record import CreatedOrUpdatedBy
from entities.records.visibility import InCluster
from entities.webhooks.delivery import DELIVERIES

_OPERATOR = None
"""In place of a role: no role in an account is enough."""


class ByGrant(Enum):
    """Which grant allows an action, in place of the account-wide role."""

    NEVER = auto()
    THERE = auto()
    """One with the action's role, for the cluster or the namespace that the action is on."""
    WHOLE_CLUSTER = auto()
    """One with the action's role, for the whole of the cluster that the action is on."""
    ANYWHERE = auto()
    """One with the action's role, for any cluster or namespace."""
    ANY = auto()
    """Any at all, a viewer's too."""


class Action(Enum):
    """The role that each needs, what it covers, and which grant will do. No grant allows what
    reaches beyond its cluster, outlives it, or removes the cluster. Reading a record needs only
    the scope."""

    READ_CATALOGUES = Role.VIEWER, "templates, versions, admission plugins, the SDL", ByGrant.ANY
    READ_QUOTAS = Role.VIEWER, "their use counts the whole account"
    PLAN_UPGRADE = Role.VIEWER, "what a cluster's upgrade would run into", ByGrant.WHOLE_CLUSTER
    COMPARE_MANIFESTS = Role.VIEWER, "`diff` without secrets or clusters", ByGrant.ANY
    MUTATE = Role.MEMBER, "send any mutation, which then needs its own action", ByGrant.ANY
    APPLY = Role.MEMBER, "apply manifests, each of which needs its own action", ByGrant.ANYWHERE
    CREATE_CLUSTER = Role.MEMBER, "build, host or attach one"
    CHANGE_CLUSTER = Role.MEMBER, "update, upgrade or delete any; labels decide who reaches one"
    RETRY_CLUSTER = Role.MEMBER, "try its failed steps again", ByGrant.WHOLE_CLUSTER
    BACK_UP_CLUSTER = Role.MEMBER, "take a backup, which outlives the cluster"
    CHANGE_AGENT = Role.MEMBER, "rotate its token or upgrade it"
    CHANGE_NODES = Role.MEMBER, "node pools, nodes and machines", ByGrant.WHOLE_CLUSTER
    RECOVER_MACHINE = Role.MEMBER, "adopt or remove an unrecorded one, of a control plane too"
    CHANGE_RELEASE = Role.MEMBER, "releases, managed services and their previews", ByGrant.THERE
    CHANGE_WORKLOAD = Role.MEMBER, "restart or scale one, or delete a pod", ByGrant.THERE
    DRAIN_NODE = Role.MEMBER, "cordon, uncordon or drain one", ByGrant.WHOLE_CLUSTER
    CHANGE_FLEET_RELEASE = Role.MEMBER, "fleet releases, and steering or approving their rollouts"
    DELETE_VOLUME = Role.MEMBER, "a persistent volume", ByGrant.WHOLE_CLUSTER
    CHANGE_DOMAIN = Role.MEMBER, "domain entries", ByGrant.WHOLE_CLUSTER
    CHANGE_PLUGIN = Role.MEMBER, "cluster plugins and their installations"
    CHANGE_PROVIDER_SECRET = Role.MEMBER, "cloud and registry credentials"
    USE_PROVIDER_SECRET = Role.MEMBER, "name one for a pool or a release"
    LIST_ORPHANS = Role.MEMBER, "search a cloud for what deleted clusters left"
    CHANGE_VPN = Role.MEMBER, "VPNs"
    CHANGE_DEVICE = Role.MEMBER, "VPN devices; one that exists must be the caller's own"
    ISSUE_CLUSTER_GATEWAY = Role.MEMBER, "the credential of a cluster's VPN gateway"
    READ_CLUSTER_CREDENTIALS = Role.MEMBER, "join commands and agents' tokens"
    READ_BOOT_LOGS = Role.MEMBER, "machines' consoles, which may hold anything"
    READ_RELEASE_SECRETS = Role.MEMBER, "values, outputs and Helm's reports", ByGrant.THERE
    READ_PLUGIN_SECRETS = Role.MEMBER, "plugins' variables and logs"
    READ_DEVICE_KEY = Role.MEMBER, "of the caller's own device; nobody reads another's"
    CHANGE_ANY_DEVICE = Role.ADMIN, "whoever owns it"
    LIFT_ANY_PROTECTION = Role.ADMIN, "of a cluster against deletion, whoever set it"
    RESTORE_CLUSTER = Role.ADMIN, "put one back to a backup, or revive a deleted one"
    PURGE_BACKUPS = Role.ADMIN, "remove those of a deleted cluster"
    OPEN_NETWORK = Role.ADMIN, "let a VPN's devices reach a network from the gateway's machine"
    ISSUE_HUB_GATEWAY = Role.ADMIN, "the credential of a VPN's own gateway"
    ISSUE_DIRECT_KUBECONFIG = Role.ADMIN, "a certificate that no revocation reaches"
    MANAGE_KUBECONFIGS = Role.ADMIN, "list and revoke other subjects'"
    MANAGE_TOKENS = Role.ADMIN, "create, list and revoke them, and read their events"
    MANAGE_GRANTS = Role.ADMIN, "create, change and list them, and list who reaches a cluster"
    MANAGE_WEBHOOKS = Role.ADMIN, "create, change and test them, and list and resend deliveries"
    MANAGE_MIRROR_RULES = Role.ADMIN, "create, change and delete them"
    MANAGE_OPERATOR_TOKENS = _OPERATOR, "the same, for operators' tokens"
    MANAGE_ACCOUNTS = _OPERATOR, "create accounts, set quotas, and act in every account"
    USE_PROCESS_CLUSTER = _OPERATOR, "one that runs on the server's machine and dials from there"

    def __init__(self, role: Role | None, covers: str, by_grant: ByGrant = ByGrant.NEVER) -> None:
        self.role, self.covers, self.by_grant = role, covers, by_grant


@dataclass(frozen=True)
class Scope:
    """Callers with equal scopes are shown the same records, with the same fields."""

    account: str
    role: Role
    is_operator: bool = False
    rights: frozenset[Right] = frozenset()
    """What its grants give, besides `role`."""

    def role_on(self, cluster: str | None, namespace: str | None = None) -> Role:
        """In a namespace, in the whole of a cluster, or with neither in the whole account."""
        for role in (Role.MEMBER, Role.VIEWER):
            if self.role.includes(role) or cluster is None:
                break
            if not self.rights.isdisjoint(Right(cluster, it, role) for it in (None, namespace)):
                return role
        return self.role

    def allows(
        self, action: Action, cluster: str | None = None, namespace: str | None = None
    ) -> bool:
        if action.role is _OPERATOR:
            return self.is_operator
        if self.role.includes(action.role):
            return True
        match action.by_grant:
            case ByGrant.NEVER:
                return False
            case ByGrant.THERE:
                return self.role_on(cluster, namespace).includes(action.role)
            case ByGrant.WHOLE_CLUSTER:
                return self.role_on(cluster).includes(action.role)
            case ByGrant.ANYWHERE:
                return any(each.role.includes(action.role) for each in self.rights)
            case ByGrant.ANY:
                return bool(self.rights)

    def groups_in(self, cluster: str) -> list[str]:
        """Its groups inside the cluster. The account-wide viewer role gives none, because live
        objects and logs show the values of variables."""
        if self.role.includes(Role.MEMBER):
            return [group_name(Role.MEMBER, None)]
        held = self._rights_by_cluster.get(cluster, ())
        return sorted(group_name(each.role, each.namespace) for each in held)

    @cached_property
    def _rights_by_cluster(self) -> Mapping[str, list[Right]]:
        found: dict[str, list[Right]] = {}
        for each in self.rights:
            found.setdefault(each.cluster, []).append(each)
        return found

    @property
    def without_grants(self) -> "Scope":
        return Scope(self.account, self.role, self.is_operator) if self.rights else self

    @cached_property
    def reach(self) -> Reach | None:
        """Where a guest's grants hold. None for a role that reads the whole account."""
        return None if self.role.includes(Role.VIEWER) else Reach.of(self.rights)

    def visible(self, kind: Kind[Any]) -> Document:
        """The query for what it holds of the account's records of a kind."""
        if kind is GRANTS and not self.allows(Action.MANAGE_GRANTS):
            return NOTHING
        if kind is DELIVERIES and not self.allows(Action.MANAGE_WEBHOOKS):
            return NOTHING
        held = self.reach.query(kind) if self.reach else {}
        if kind is TOKENS and not self.allows(Action.MANAGE_OPERATOR_TOKENS):
            return held | {"isOperator": False}
        if kind is AUDIT:
            hidden = [each for each, needed in _AUDIENCES.items() if not self.allows(needed)]
            return held | {"audience": NotIn(hidden)} if hidden else held
        return held

    def masking(self, kind: Kind[Any]) -> Callable[[Document], Document] | None:
        """What takes from a visible record the parts that lie beyond a guest's grants."""
        shown = kind.visibility.shown if isinstance(kind.visibility, InCluster) else None
        reach = self.reach
        return (lambda record: shown(record, reach)) if shown and reach else None


_shared_scope = lru_cache(maxsize=256)(Scope)
"""So that what a scope works out from its rights lasts for more than one request."""

_AUDIENCES = {
    Audience.OPERATORS: Action.MANAGE_OPERATOR_TOKENS,
    Audience.ADMINS: Action.MANAGE_TOKENS,
}


def _grant_needed(action: Action, cluster: str | None, namespace: str | None) -> str:
    """From the request alone, so that a refusal never tells whether a hidden record exists."""
    if action.by_grant is ByGrant.NEVER:
        return ", which no grant replaces"
    if action.by_grant is ByGrant.ANY:
        return " or a grant"
    if cluster is None:
        extent = " for the whole of its cluster" if action.by_grant is ByGrant.THERE else ""
        return f" or a {action.role} grant{extent}"
    part = f"namespace {namespace!r}" if namespace else "the whole"
    return f" or a {action.role} grant for {part} of cluster {cluster!r}"


@dataclass(frozen=True)
class Caller:
    author: CreatedOrUpdatedBy
    account: str
    role: Role
    is_operator: bool = False
    request_id: str = ""
    other_roles: Mapping[str, Role] = field(default_factory=dict, hash=False)
    """By account: what sign-in rules grant besides `role`."""
    token: Token | None = field(default=None, compare=False, repr=False)
    """The API token that it signed in with, directly or through a session."""
    groups: frozenset[str] = frozenset()
    """From its sign-in's claim."""
    subjects: frozenset[str] = frozenset()
    """For a sign-in: the names by which a grant can mean it."""
    rights: frozenset[Right] = frozenset()

    @cached_property
    def scope(self) -> Scope:
        build = _shared_scope if self.rights else Scope
        return build(self.account, self.role, self.is_operator, self.rights)

    @property
    def outranks_grants(self) -> bool:
        """Whether its account-wide role gives all that a grant can."""
        return self.role.includes(Role.MEMBER)

    @property
    def whole_account(self) -> str:
        """In place of `scope`, for a check or a clean-up that must not miss a hidden record."""
        return self.account

    def may(self, action: Action, cluster: str | None = None, namespace: str | None = None) -> bool:
        return self.scope.allows(action, cluster, namespace)

    def impersonation_in(self, cluster: str) -> Impersonation:
        """For its own requests to the cluster: kubectl, logs and live manifests."""
        if not (groups := self.scope.groups_in(cluster)):
            raise Forbidden(
                f"{self.author.user_name!r} has no grant for cluster {cluster!r}. kubectl, logs "
                "and live manifests need one, or the role member. Ask an admin."
            )
        return Impersonation(user=user_name(self.author.user_id), groups=groups)

    def require(
        self, action: Action, cluster: str | None = None, namespace: str | None = None
    ) -> None:
        if self.may(action, cluster, namespace):
            return
        if action.role is _OPERATOR:
            raise Forbidden("Only an operator of this server may do this.")
        raise Forbidden(
            f"This needs the role {action.role} in account {self.account!r}"
            f"{_grant_needed(action, cluster, namespace)}, and {self.author.user_name!r} is a "
            f"{self.role}. See `fleetgraph can-i`, or ask an admin."
        )

    def may_change_device(self, owner: CreatedOrUpdatedBy) -> bool:
        return self.is_subject(owner.user_id) or self.may(Action.CHANGE_ANY_DEVICE)

    def may_lift_protection(self, cluster: str, setter: CreatedOrUpdatedBy | None) -> bool:
        is_setter = setter is not None and self.is_subject(setter.user_id)
        return is_setter or self.may(Action.LIFT_ANY_PROTECTION, cluster)

    def may_in(self, account: str, action: Action) -> bool:
        role = self.role_in(account)
        return role is not None and Scope(account, role, self.is_operator).allows(action)

    def still_holds(self, rights: Iterable[Right]) -> bool:
        role_on = self.scope.role_on
        return all(role_on(each.cluster, each.namespace).includes(each.role) for each in rights)

    def is_subject(self, user_id: str) -> bool:
        return user_id == self.author.user_id

    def role_in(self, account: str) -> Role | None:
        if self.is_operator:
            return Role.ADMIN
        return self.role if account == self.account else self.other_roles.get(account)

    def has_at_least(self, roles: Mapping[str, Role], *, operator: bool) -> bool:
        """Whether it still has the rights, by account, with which a kept result was made."""
        return (self.is_operator or not operator) and all(
            (role := self.role_in(account)) and role.includes(needed)
            for account, needed in roles.items()
        )

    def me(self) -> Me:
        return Me(
            **self.author.model_dump(),
            account_name=self.account,
            role=self.role,
            is_operator=self.is_operator,
            token_id=self.token.id if self.token else None,
            token_expires_at=self.token.expires_at if self.token else None,
        )
