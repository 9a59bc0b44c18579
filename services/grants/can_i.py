"""Telling callers what they may do, and admins what others may."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.accounts import TOKENS, Role
from entities.access.coverage import Coverage
from entities.access.grant_inputs import issuer_of
from entities.access.grants import Grant
from entities.access.issuers import is_email
from entities.access.permissions import AccessAnswer, HeldGrant, Permission, SubjectIn
from entities.access.rules import Action, Caller, Scope
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput, NotFound
from entities.hosted_clusters.cluster import PROCESS_CLUSTERS
from entities.names import is_name, some_of
from entities.records.kind import NAME
from services.access.cut_offs import is_cut_off
from services.access.rights import GrantState
from services.grants.checks import admitting, issuer_choices
from services.records import records

_NO_SUB = "\0"
"""No JWT or grant can hold it."""
_FEW_CLAIMS = " The sign-in rules were given only these claims; others may give a higher role."
_IF_ADMITTED = " No sign-in rule matches these claims alone; this assumes one that makes a guest."


async def own_grants(store: Store, caller: Caller) -> list[Document]:
    state = await GrantState.read(store, caller.whole_account)
    if not (grants := await state.held_by(caller)):
        return []
    coverage = await state.coverage()
    return [
        HeldGrant(
            name=each.metadata.name,
            role=each.spec.role,
            cluster_names=sorted(coverage.clusters_of(each)),
            namespaces=each.spec.namespaces,
            expires_at=each.expires_at,
        ).document()
        for each in sorted(grants, key=lambda it: it.metadata.name)
    ]


class Question(NamedTuple):
    permissions: Iterable[Permission]
    cluster: str | None
    namespace: str | None
    subject: SubjectIn | None


async def answers(
    store: Store, issuers: Issuers, caller: Caller, question: Question
) -> list[Document]:
    """A guest gets the same answers for a hidden cluster as for one that does not exist."""
    permissions, cluster, namespace, subject = question
    if namespace and not cluster:
        raise BadInput.at("clusterName", "is required with a namespace")
    who, caveat = await _other(store, issuers, caller, subject) if subject else (caller, "")
    state = await GrantState.read(store, caller.whole_account)
    grants, coverage = await state.held_by(who), await state.coverage()
    standing = _Standing(who, grants, coverage, cluster, namespace)
    if cluster:
        key = {NAME: cluster}
        if caller.scope.reach is None:
            await records.get(store, caller, CLUSTERS, key)
            standing.withheld = [it for it in grants if cluster in coverage.withheld_hosts(it)]
        found = await store.records(PROCESS_CLUSTERS, caller.scope).documents(key, [NAME])
        standing.is_for_operators = bool(found) and not who.may(Action.USE_PROCESS_CLUSTER)
    answered = map(standing.answer, permissions)
    return [each.document() | {"reason": each.reason + caveat} for each in answered]


@dataclass
class _Standing:
    """What somebody holds, and the place that is asked about."""

    who: Caller
    grants: list[Grant]
    coverage: Coverage
    cluster: str | None
    namespace: str | None
    is_for_operators: bool = False
    withheld: Iterable[Grant] = ()

    def __post_init__(self) -> None:
        self._by_role = replace(self.who.scope, rights=frozenset())
        self._by_grant: dict[str, Scope] = {
            each.metadata.name: replace(self._by_role, rights=self.coverage.rights_of([each]))
            for each in sorted(self.grants, key=lambda it: it.metadata.name)
        }

    def answer(self, asked: Permission) -> AccessAnswer:
        answer = AccessAnswer(action=asked.name, covers=asked.covers, allowed=False, reason="")
        if asked.runs_in_cluster and self.is_for_operators:
            answer.reason = "The cluster runs on the server's machine, so this is for operators."
        elif asked.test(self._by_role, self.cluster, self.namespace):
            answer.allowed, answer.role = True, self.who.role
            answer.reason = f"Through the role {self._role} in account {self.who.account!r}."
        elif names := self._sufficient(asked, self.cluster, self.namespace):
            answer.allowed, answer.grants = True, names
            answer.reason = f"Through the grant{'s' * (len(names) > 1)} {some_of(names)}."
        else:
            answer.reason = (
                f"Neither the role {self._role} nor a grant allows it{self._place}."
                f"{self._advice(asked)}"
            )
        return answer

    @property
    def _role(self) -> str:
        return "operator" if self.who.is_operator else self.who.role

    @property
    def _place(self) -> str:
        part = f"namespace {self.namespace!r}" if self.namespace else "the whole"
        return f" in {part} of cluster {self.cluster!r}" if self.cluster else " account-wide"

    def _sufficient(self, asked: Permission, cluster: str | None, part: str | None) -> list[str]:
        return [name for name, it in self._by_grant.items() if asked.test(it, cluster, part)]

    def _advice(self, asked: Permission) -> str:
        for grant in self.withheld:
            scope = replace(self._by_role, rights=frozenset(grant.rights_in(self.cluster or "")))
            if asked.test(scope, self.cluster, self.namespace):
                return (
                    f" The grant {grant.metadata.name} gives nothing there, because it leaves "
                    "out a cluster that is hosted there."
                )
        for grant in self.grants:
            name, reached = grant.metadata.name, self.coverage.clusters_of(grant)
            cluster = self.cluster or min(reached, default=None)
            if asked.test(self._by_grant[name], cluster, min(grant.spec.namespaces, default=None)):
                parts = grant.spec.namespaces
                where = f"namespace {some_of(parts)} of " if parts else ""
                clusters = some_of([self.cluster] if self.cluster else sorted(reached))
                return f" The grant {name} allows it in {where}cluster {clusters}."
        return ""


async def _other(
    store: Store, issuers: Issuers, caller: Caller, subject: SubjectIn
) -> tuple[Caller, str]:
    """The subject as it would be authenticated, and what that has to assume."""
    caller.require(Action.MANAGE_GRANTS)
    if subject.name and is_name(subject.name):
        if subject.groups or subject.issuer:
            raise BadInput.at("subject.name", "is a token's name, and tokens have no groups")
        return await _token_holder(store, caller, subject.name), ""
    urls, name = admitting(issuers, caller.account), subject.name or ""
    url = issuer_of(name) or subject.issuer or (urls[0] if len(urls) == 1 else "")
    if url not in urls or subject.issuer not in (None, url):
        raise BadInput.at("subject.issuer", f"must be the subject's; {issuer_choices(urls)}")
    claims = {"iss": url, "sub": name.partition("#")[2] or _NO_SUB, "groups": subject.groups}
    if is_email(name):
        claims |= {"sub": _NO_SUB, "email": name}
    identity = issuers.by_url[url].trusted.assumed_identity(claims)
    is_operator = identity.is_operator and caller.may(Action.MANAGE_OPERATOR_TOKENS)
    if await is_cut_off(store, name, None if is_operator else caller.account):
        return Caller(identity.author, caller.account, Role.GUEST), " The subject is cut off."
    role = identity.grants.get(caller.account)
    who = Caller(identity.author, caller.account, role or Role.GUEST)
    if is_operator:
        return replace(who, role=Role.ADMIN, is_operator=True), ""
    who = replace(who, groups=identity.groups, subjects=identity.subjects)
    return who, _FEW_CLAIMS if role else _IF_ADMITTED


async def _token_holder(store: Store, caller: Caller, name: str) -> Caller:
    """Tokens of one name may differ in role. The highest counts."""
    named = await store.records(TOKENS, caller.scope).all({"name": name})
    if not (usable := [each for each in named if not each.has_expired()]):
        raise NotFound(f"No working token in account {caller.account!r} is called {name!r}.")
    token = max(usable, key=lambda each: (each.is_operator, list(Role).index(each.role)))
    return Caller(token.subject(), caller.account, token.role, token.is_operator)
