"""The credentials and grants that a restore brings back, even those that ended after the backup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from adapters.keys.ring import KeyRing
from adapters.mongo.installation.identity import Pause
from adapters.mongo.store import Store
from entities.access.accounts import TOKENS, Token
from entities.access.grants import GRANTS
from entities.base import Document, now, value_at
from entities.clusters.cluster import BYOK_CLUSTERS
from entities.errors import NotFound
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.records.conditions import Above, Not, any_of
from entities.records.kind import Kind
from entities.records.record import SYSTEM
from entities.vpns.device import VPN_DEVICES
from entities.vpns.gateway import VPN_GATEWAYS
from services.access.tokens import LOCAL_OPERATOR, remove_token
from services.agents import setup
from services.records import records

OPERATOR_TOKEN = "operator token"


@dataclass(frozen=True)
class Credential:
    kind: Kind[Any]
    id: str
    account: str
    what: str
    name: str


async def restored_credentials(store: Store, pause: Pause) -> list[Credential]:
    unexpired = any_of({"expiresAt": None}, {"expiresAt": Above(now())})
    with_agent = {"sealedToken": Not(None), "sealed": None, "markedForDeletion": False}
    found = await restored_tokens(store, pause)
    others: list[tuple[Kind[Any], Document, str]] = [
        (KUBECONFIGS, unexpired, "kubeconfig"),
        (GRANTS, unexpired, "grant"),
        (VPN_GATEWAYS, {}, "gateway"),
        (BYOK_CLUSTERS, with_agent, "agent token"),
        (VPN_DEVICES, unexpired, "VPN device"),
    ]
    for kind, where, what in others:
        fields = ("accountName", "createdBy.userName", kind.name_path)
        documents = await store.across_accounts(kind, where, fields)
        found += [_credential(kind, each, what) for each in documents]
    return found


async def restored_tokens(store: Store, pause: Pause) -> list[Credential]:
    """Also those that a restored token has made since, but not those of `token create`."""
    found = []
    for document in await store.across_accounts(TOKENS, {}):
        token = Token.model_validate(document)
        is_new = pause.restored_at is not None and token.creation_time > pause.restored_at
        if not (token.has_expired() or (is_new and token.created_by == SYSTEM)):
            what = OPERATOR_TOKEN if token.is_operator else f"{token.role} token"
            found.append(_credential(TOKENS, document, what))
    return found


async def revoke(store: Store, keys: KeyRing, pause: Pause, ids: Sequence[str]) -> list[Credential]:
    """All of them, or none."""

    async def revoke_all(tx: Store) -> list[Credential]:
        known = {each.id: each for each in await restored_credentials(tx, pause)}
        if not known.keys() >= set(ids):
            # What was given may be a secret, so it is not repeated.
            raise NotFound(
                "Nothing was revoked: --revoke takes the ids that `fleetgraph resume --dry-run` "
                "lists, and one of these is not among them."
            )
        chosen = [known[each] for each in dict.fromkeys(ids)]
        # Tokens last, since their kubeconfigs go with them.
        for each in sorted(chosen, key=lambda each: each.kind is TOKENS):
            await _revoke(tx, keys, each)
        return chosen

    return await store.transaction(revoke_all)


async def _revoke(tx: Store, keys: KeyRing, credential: Credential) -> None:
    kind = credential.kind
    caller = replace(LOCAL_OPERATOR, account=credential.account)
    if kind is BYOK_CLUSTERS:
        await setup.rotate_token(tx, keys, caller, credential.name, None)
    else:
        record = await records.load(tx, caller, kind, {"_id": credential.id})
        if kind is TOKENS:
            await remove_token(tx, caller, record)
        else:
            await records.remove(tx, caller, kind, record)


def _credential(kind: Kind[Any], stored: Document, what: str) -> Credential:
    name = value_at(stored, kind.name_path)
    if kind is KUBECONFIGS:
        name = f"{stored['createdBy']['userName']}: {name}"
    return Credential(kind, stored["_id"], stored["accountName"], what, name)
