"""Cutting off a sign-in subject, and lifting that.

An operator's cut-off is stored under `NO_ACCOUNT`, where no account's admin can lift it.
"""

from collections.abc import Collection
from dataclasses import replace

import orjson

from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.accounts import TOKENS
from entities.access.cut_offs import CUT_OFFS, CutOff, CutOffResult
from entities.access.issuers import SUBJECT_PREFIX, Identity
from entities.access.rules import Action, Caller
from entities.access.session import NO_ACCOUNT, SESSIONS
from entities.base import Document, now
from entities.errors import BadInput, Conflict, NotFound, Unauthenticated
from entities.events.event import AUDIT, AuditAction
from entities.names import some_of
from entities.records.conditions import Above, In, Not, NotIn, any_of
from entities.vpns.device import VPN_DEVICES
from services.kubeconfigs.holders import remove_kubeconfigs
from services.records import records


async def admitted(store: Store, identity: Identity) -> Identity:
    """Without the accounts that have cut it off. Raises if that leaves none."""
    homes = [NO_ACCOUNT, *(() if identity.is_operator else identity.grants)]
    where = {"accountName": In(homes), "subject": identity.author.user_id}
    found = map(CutOff.model_validate, await store.across_accounts(CUT_OFFS, where))
    refusing = {each.account_name: each for each in found if each.refuses(identity.issued_at)}
    if not refusing:
        return identity
    is_lifted = all(each.lifted_at for each in refusing.values())
    advice = " since this sign-in. Sign in again" if is_lifted else ""
    why = f"An admin has cut off {identity.author.user_name!r}{advice}."
    left = {name: role for name, role in identity.grants.items() if name not in refusing}
    if NO_ACCOUNT in refusing or not left:
        raise Unauthenticated(why)
    return replace(identity, grants=left, causes=lambda: f"{why} ")


async def cut_off(store: Store, issuers: Issuers, caller: Caller, who: str) -> Document:
    caller.require(Action.MANAGE_TOKENS)
    subject, name = await _identify(store, issuers, caller, who.strip())
    if caller.is_subject(subject):
        raise BadInput.at("subject", "is you; another admin must do this")
    everywhere = caller.may(Action.MANAGE_ACCOUNTS)

    async def add(tx: Store) -> CutOff:
        home = NO_ACCOUNT if everywhere else caller.account
        stored = tx.records(CUT_OFFS, home)
        if earlier := await stored.get({"subject": subject, "liftedAt": None}):
            return earlier
        record = CutOff(
            account_name=home,
            display_name=name,
            created_by=caller.author,
            subject=subject,
            every_account=everywhere,
        )
        await stored.delete({"subject": subject})
        await stored.insert(record)
        await remove_kubeconfigs(tx, subject, None if everywhere else caller.account)
        await _audit(tx, caller, AuditAction.CREATE, record)
        return record

    record, made = await store.transaction(add), {"createdBy.userId": subject}
    unexpired = any_of({"expiresAt": None}, {"expiresAt": Above(now())})
    tokens = await store.records(TOKENS, caller.scope).all(made | unexpired)
    devices = await store.records(VPN_DEVICES, caller.scope).all(made | unexpired)
    return CutOffResult(
        cut_off=record,
        token_ids=[each.id for each in tokens],
        device_names=[each.metadata.name for each in devices],
    ).document()


async def lift(store: Store, caller: Caller, who: str) -> bool:
    caller.require(Action.MANAGE_TOKENS)

    async def change(tx: Store) -> None:
        found = await _in_force(tx, caller)
        exact = [each for each in found if each.subject == who]
        found = exact or [each for each in found if each.display_name == who]
        if not found:
            raise NotFound("Nobody of that name is cut off. infra_listCutOffs shows who is.")
        _require_one({each.subject for each in found})
        for each in found:
            if each.every_account:
                caller.require(Action.MANAGE_ACCOUNTS)
            await tx.records(CUT_OFFS, each.account_name).set({"_id": each.id}, {"liftedAt": now()})
            await _audit(tx, caller, AuditAction.DELETE, each)

    await store.transaction(change)
    return True


async def list_cut_offs(store: Store, caller: Caller) -> list[Document]:
    caller.require(Action.MANAGE_TOKENS)
    return [each.document() for each in await _in_force(store, caller)]


async def is_cut_off(store: Store, name: str, account: str | None) -> bool:
    """By its `userId`, or by the address that the cut-off was made with. Without `account`, only
    an operator's cut-off counts."""
    where = {"accountName": In([NO_ACCOUNT, account or NO_ACCOUNT]), "liftedAt": None}
    found = map(CutOff.model_validate, await store.across_accounts(CUT_OFFS, where))
    return any(name in (each.subject, each.display_name.lower()) for each in found)


async def _in_force(store: Store, caller: Caller) -> list[CutOff]:
    """Those of operators may name people of other accounts, so only operators see them."""
    homes = [caller.account, *([NO_ACCOUNT] if caller.may(Action.MANAGE_ACCOUNTS) else [])]
    found = await store.across_accounts(CUT_OFFS, {"accountName": In(homes), "liftedAt": None})
    return sorted(map(CutOff.model_validate, found), key=lambda each: each.id)


async def _identify(store: Store, issuers: Issuers, caller: Caller, who: str) -> tuple[str, str]:
    """The `userId` and a name for it. A mistyped one must not look like a success."""
    if who.startswith(SUBJECT_PREFIX):
        url, _, sub = who.removeprefix(SUBJECT_PREFIX).partition("#")
        if not sub or url not in issuers.by_url:
            raise BadInput.at("subject", "must be oidc:ISSUER#SUB, with a trusted issuer's URL")
        return who, who
    subjects = await _signed_in_as(store, issuers, caller, who) | await _actors(store, caller, who)
    if not subjects:
        raise NotFound(
            "No session or event in this account is of a sign-in subject with that name or "
            "address. Give it as oidc:ISSUER#SUB. To end an API token, revoke it."
        )
    _require_one(subjects)
    return subjects.pop(), who


async def _signed_in_as(store: Store, issuers: Issuers, caller: Caller, name: str) -> set[str]:
    named = any_of({"createdBy.userName": name}, {"createdBy.userEmail": name})
    subjects = set()
    for session in await store.records(SESSIONS, NO_ACCOUNT).all(named | {"claims": Not(None)}):
        claims = orjson.loads(session.claims or "")
        if (issuer := issuers.by_url.get(claims["iss"])) and (
            caller.may(Action.MANAGE_ACCOUNTS)
            or caller.account in issuer.trusted.identity(claims).grants
        ):
            subjects.add(session.holder)
    return subjects


async def _actors(store: Store, caller: Caller, name: str) -> set[str]:
    events, seen = store.records(AUDIT, caller.scope), set[str]()
    named = any_of({"createdBy.userName": name}, {"createdBy.userEmail": name})
    while entry := await events.get(named | {"createdBy.userId": NotIn(seen)}):
        seen.add(entry.created_by.user_id)
    return {each for each in seen if each.startswith(SUBJECT_PREFIX)}


def _require_one(subjects: Collection[str]) -> None:
    if len(subjects) > 1:
        raise Conflict(f"Several subjects have that name. Give one of: {some_of(sorted(subjects))}")


async def _audit(tx: Store, caller: Caller, action: AuditAction, record: CutOff) -> None:
    await records.audit(
        tx, caller, action, CUT_OFFS, record.document() | {"accountName": caller.account}
    )
