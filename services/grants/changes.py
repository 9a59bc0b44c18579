"""Grants, as admins manage them."""

from datetime import timedelta

from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.grant_inputs import GrantIn, GrantSpecIn
from entities.access.grants import GRANTS, Grant, GrantSpec
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.errors import BadInput, Violation
from entities.records.kind import NAME
from entities.registry import RecordKind
from services.grants.checks import admitting, check_grant
from services.grants.granted_tokens import mark_granted
from services.records import listing, records
from services.records.kinds import KindService, Write
from services.records.listing import ListRequest


async def list_grants(store: Store, caller: Caller, request: ListRequest) -> Document:
    caller.require(Action.MANAGE_GRANTS)
    return await listing.page(store, caller, GRANTS, request)


async def get_grant(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.MANAGE_GRANTS)
    return await records.get(store, caller, GRANTS, {NAME: name})


async def create_grant(store: Store, issuers: Issuers, caller: Caller, wanted: GrantIn) -> Document:
    caller.require(Action.MANAGE_GRANTS)
    urls = admitting(issuers, caller.account)

    async def create(tx: Store) -> Document:
        spec = _spec(wanted.spec, urls, None)
        grant = Grant(**records.envelope(caller, wanted.display_name, wanted.metadata), spec=spec)
        grant.expires_at = grant.expiry_with(spec.ttl_seconds)
        await check_grant(tx, urls, grant, None)
        await mark_granted(tx, caller.account, spec.subjects)
        return await records.create(tx, caller, GRANTS, grant, message=grant.spec.in_words())

    return await store.transaction(create)


async def update_grant(
    store: Store, issuers: Issuers, caller: Caller, wanted: GrantIn, expected_version: int | None
) -> Document:
    caller.require(Action.MANAGE_GRANTS)
    given, urls = wanted.metadata, admitting(issuers, caller.account)

    async def update(tx: Store) -> Document:
        key = {NAME: given.name}
        before = await records.load_for_update(tx, caller, GRANTS, key, expected_version)
        spec = _spec(wanted.spec, urls, before.spec)
        changes = {
            "display_name": wanted.display_name,
            "metadata": before.metadata.relabelled(given.labels, given.annotations),
            "spec": spec,
            "expires_at": before.expiry_with(spec.ttl_seconds),
        }
        after = before.model_copy(update=changes)
        if spec != before.spec:
            await check_grant(tx, urls, after, before.spec)
            await mark_granted(tx, caller.account, spec.subjects)
        return await records.update(tx, caller, GRANTS, before, after)

    return await store.transaction(update)


async def renew_grant(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.MANAGE_GRANTS)

    async def renew(tx: Store) -> Document:
        before = await records.load_for_update(tx, caller, GRANTS, {NAME: name}, None)
        if before.spec.ttl_seconds is None:
            raise BadInput.at("name", "this grant has no `ttlSeconds`, so it never expires")
        expiry = now() + timedelta(seconds=before.spec.ttl_seconds)
        after = before.model_copy(update={"expires_at": expiry})
        return await records.update(tx, caller, GRANTS, before, after)

    return await store.transaction(renew)


async def delete_grant(store: Store, caller: Caller, name: str) -> bool:
    caller.require(Action.MANAGE_GRANTS)

    async def delete(tx: Store) -> None:
        if grant := await tx.records(GRANTS, caller.scope).get({NAME: name}):
            await records.remove(tx, caller, GRANTS, grant)

    await store.transaction(delete)
    return True


def _spec(wanted: GrantSpecIn, urls: list[str], before: GrantSpec | None) -> GrantSpec:
    """The issuer is fixed when it is first needed, so that trusting another changes no grant."""
    default = (before.issuer if before else None) or (urls[0] if len(urls) == 1 else None)
    return wanted.spec((wanted.issuer or default) if wanted.needs_issuer() else None)


async def _apply(it: Write, before: Grant | None = None) -> None:
    # A template whose variable is unset leaves its key without a value.
    spec = it.step.manifest.content["spec"]
    BadInput.raise_for(
        Violation(f"spec.{key}", "has no value; give one, or for no limit leave the key out")
        for key in ("namespaces", "ttlSeconds")
        if key in spec and spec[key] is None
    )
    store, issuers = it.backend.store, it.backend.authenticator.issuers
    if before:
        await update_grant(store, issuers, it.caller, it.wanted, None)
    else:
        await create_grant(store, issuers, it.caller, it.wanted)


SERVICE = KindService(
    RecordKind.GRANT,
    create=_apply,
    update=_apply,
    delete=lambda it: delete_grant(it.backend.store, it.caller, it.name),
)
