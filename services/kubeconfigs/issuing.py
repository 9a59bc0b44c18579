"""Issuing a kubeconfig for the proxy."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

import orjson

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from adapters.oidc import claimed_issuer
from entities.access.accounts import secret_digest
from entities.access.rules import Caller
from entities.base import Document, now, value_at
from entities.clusters.cluster import CLUSTERS
from entities.errors import NotFound, Unauthenticated
from entities.events.event import AuditAction
from entities.kubeconfigs.address import PROXY_NAME, ServerAddresses
from entities.kubeconfigs.credential import (
    DEFAULT_LIFETIME,
    KUBECONFIGS,
    Kubeconfig,
    KubeconfigIn,
    SkippedCluster,
    new_kubeconfig_secret,
    surplus,
)
from entities.kubeconfigs.text import kubeconfig_text
from entities.names import some_of
from entities.records.conditions import Above, In
from entities.records.kind import NAME
from services.access import sessions
from services.access.authentication import Authenticator
from services.kubeconfigs import clusters
from services.kubeconfigs.authority import proxy_authority
from services.records import records


@dataclass(frozen=True)
class Sender:
    """How a request arrived."""

    secret: str = field(default="", repr=False)
    """Its token, JWT or session."""
    addresses: ServerAddresses = field(default_factory=ServerAddresses)


class Issued(Document):
    """The secret is no item, so it is not among what is kept for an `Idempotency-Key`."""

    secret: str


async def issue(
    authenticator: Authenticator, caller: Caller, sender: Sender, wanted: KubeconfigIn
) -> Issued:
    store = authenticator.store
    skipped: list[SkippedCluster] = []
    if wanted.cluster_names:
        chosen = await clusters.named(store, caller, wanted.cluster_names)
    else:
        chosen, skipped = await clusters.all_usable(store, caller)
    sender.addresses.for_kubectl(wanted.server_url)
    asked = timedelta(seconds=wanted.ttl_seconds) if wanted.ttl_seconds else DEFAULT_LIFETIME
    origin = await _origin(authenticator, caller, sender.secret, asked)
    names, secret = [value_at(each, NAME) for each in chosen], new_kubeconfig_secret()
    record = Kubeconfig(
        account_name=caller.account,
        display_name=wanted.display_name or some_of(names, 3),
        created_by=caller.author,
        cluster_names=names,
        cluster_ids=[each["id"] for each in chosen],
        digest=secret_digest(secret),
        holder=_holder(caller),
        **origin._asdict(),
    )
    await store.transaction(lambda tx: _add(tx, caller, record, chosen))
    shown = {key: it for key, it in record.document().items() if key not in ("claims", "digest")}
    issued = Issued(shown, skipped=[it.document() for it in skipped], serverUrl=wanted.server_url)
    issued.secret = secret
    return issued


async def text_of(
    store: Store, keys: KeyRing, caller: Caller, sender: Sender, issued: Document
) -> str:
    address = sender.addresses.for_kubectl(issued.get("serverUrl"))
    if address.tls_server_name == PROXY_NAME:
        address = replace(address, authority=(await proxy_authority(store, keys)).certificate)
    secret = issued.secret if isinstance(issued, Issued) else await _rekey(store, caller, issued)
    namespaces = clusters.default_namespaces(caller, issued["clusterNames"])
    return kubeconfig_text(address, caller.account, namespaces, secret)


async def _rekey(store: Store, caller: Caller, replayed: Document) -> str:
    """The first answer's secret was not kept, so a replay replaces it."""
    secret = new_kubeconfig_secret()
    # Tokens of one name share their keys, and revoking this one must end the secret that it gets.
    live = {"_id": replayed["id"], "holder": _holder(caller), "expiresAt": Above(now())}

    async def change(tx: Store) -> None:
        stored = tx.records(KUBECONFIGS, caller.whole_account)
        if not await stored.set(live, {"digest": secret_digest(secret)}):
            raise NotFound(
                "The kubeconfig that this Idempotency-Key issued has ended, or is another "
                "token's. Use a new key."
            )
        message = "A repeated request replaced its secret."
        await records.audit(tx, caller, AuditAction.ROTATE, KUBECONFIGS, replayed, message=message)

    await store.transaction(change)
    return secret


def _holder(caller: Caller) -> str:
    return caller.token.id if caller.token else caller.author.user_id


class _Origin(NamedTuple):
    expires_at: datetime
    claims: str | None
    session_id: str | None


async def _origin(
    authenticator: Authenticator, caller: Caller, secret: str, asked: timedelta
) -> _Origin:
    """What a kubeconfig takes from the token, JWT or session that asks, which it cannot outlast."""
    start, claims, session_id = now(), None, None
    limits = [start + asked, caller.token.expires_at if caller.token else None]
    if issuer := authenticator.issuers.by_url.get(claimed_issuer(secret) or ""):
        verified = await issuer.verified_claims(secret)
        limits.append(start + sessions.remaining_life(verified, asked))
        claims = orjson.dumps(verified).decode()
    elif session := await sessions.find(authenticator.store, secret):
        limits.append(session.expires_at)
        claims, session_id = session.claims, session.id
    if not (claims or caller.token):
        raise Unauthenticated("The session has ended. Sign in again.")
    return _Origin(min(filter(None, limits)), claims, session_id)


async def _add(tx: Store, caller: Caller, record: Kubeconfig, chosen: list[Document]) -> None:
    stored = tx.records(KUBECONFIGS, caller.whole_account)
    times = ("creationTime", "expiresAt", "firstUsedAt")
    message = f"Kubeconfig {record.id} lasts until {record.expires_at:%Y-%m-%d %H:%M:%S} UTC."
    if ended := surplus(await stored.documents({"holder": record.holder}, times)):
        await stored.delete({"_id": In(ended)})
        message += f" Its holder is at the limit, so it ended {some_of(ended)}."
    await stored.insert(record)
    action = AuditAction.ISSUE_KUBECONFIG
    if len(chosen) == 1:
        await records.audit(tx, caller, action, CLUSTERS, chosen[0], message=message)
    else:
        message += f" It is for {some_of(record.cluster_names, 25)}."
        await records.audit(tx, caller, action, KUBECONFIGS, record.document(), message=message)
