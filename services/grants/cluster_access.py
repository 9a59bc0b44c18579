"""Listing who reaches a cluster."""

from collections.abc import Iterator

from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.accounts import TOKENS, Role, Token
from entities.access.grants import GRANTS, Grant
from entities.access.permissions import AccessSource, ClusterAccessEntry
from entities.access.rules import Action, Caller, Scope
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.records.conditions import Not, any_of
from entities.records.kind import NAME
from services.access.rights import GrantState
from services.records import records


async def who_reaches(
    store: Store, issuers: Issuers, caller: Caller, cluster: str, namespace: str | None
) -> list[Document]:
    caller.require(Action.MANAGE_GRANTS)
    await records.get(store, caller, CLUSTERS, {NAME: cluster})
    coverage = await (await GrantState.read(store, caller.account)).coverage()
    candidates = any_of({"spec.clusterNames": cluster}, {"spec.clusterSelector": Not(None)})
    grants = [
        _of_grant(each)
        for each in await store.records(GRANTS, caller.scope).all(candidates)
        if not each.has_expired()
        and cluster in coverage.clusters_of(each)
        and (not namespace or not each.spec.namespaces or namespace in each.spec.namespaces)
    ]
    tokens = [_of_token(each) for each in await _tokens(store, caller) if not each.has_expired()]
    parts = tokens, _of_rules(issuers, caller), grants
    return [each.document() for part in parts for each in sorted(part, key=lambda it: it.name)]


async def _tokens(store: Store, caller: Caller) -> list[Token]:
    own = {"role": Not(Role.GUEST), "isOperator": False}
    tokens = await store.records(TOKENS, caller.scope).all(own)
    if caller.may(Action.MANAGE_OPERATOR_TOKENS):
        tokens += map(
            Token.model_validate, await store.across_accounts(TOKENS, {"isOperator": True})
        )
    return tokens


def _of_token(token: Token) -> ClusterAccessEntry:
    return ClusterAccessEntry(
        source=AccessSource.TOKEN,
        name=token.name,
        id=token.id,
        subjects=[token.subject().user_id],
        role=token.role,
        is_operator=token.is_operator,
        expires_at=token.expires_at,
    )


def _of_rules(issuers: Issuers, caller: Caller) -> Iterator[ClusterAccessEntry]:
    with_operators = caller.may(Action.MANAGE_OPERATOR_TOKENS)
    for url, issuer in issuers.by_url.items():
        for rule in issuer.trusted.rules:
            role = rule.role or Role.ADMIN
            reads = caller.account in rule.accounts and Scope(caller.account, role).reach is None
            if reads or (rule.operator and with_operators):
                yield ClusterAccessEntry(
                    source=AccessSource.SIGN_IN_RULE,
                    name=url,
                    issuer=url,
                    claims=rule.claims,
                    role=role,
                    is_operator=rule.operator,
                )


def _of_grant(grant: Grant) -> ClusterAccessEntry:
    return ClusterAccessEntry(
        source=AccessSource.GRANT,
        name=grant.metadata.name,
        id=grant.id,
        expires_at=grant.expires_at,
        **grant.spec.model_dump(include={"subjects", "groups", "issuer", "role", "namespaces"}),
    )
