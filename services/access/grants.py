"""Grants, as admins manage them."""

from collections.abc import Iterator
from datetime import timedelta

from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.grant_inputs import EMPTY_NAMESPACES, GrantIn, GrantSpecIn, issuer_of
from entities.access.grants import GRANTS, Grant, GrantSpec
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput, Violation
from entities.names import some_of
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.registry import RecordKind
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

    async def create(tx: Store) -> Document:
        spec = await _checked(tx, issuers, caller, wanted.spec, None)
        grant = Grant(**records.envelope(caller, wanted.display_name, wanted.metadata), spec=spec)
        grant.expires_at = grant.expiry_with(spec.ttl_seconds)
        return await records.create(tx, caller, GRANTS, grant, message=grant.spec.in_words())

    return await store.transaction(create)


async def update_grant(
    store: Store, issuers: Issuers, caller: Caller, wanted: GrantIn, expected_version: int | None
) -> Document:
    caller.require(Action.MANAGE_GRANTS)
    given = wanted.metadata

    async def update(tx: Store) -> Document:
        key = {NAME: given.name}
        before = await records.load_for_update(tx, caller, GRANTS, key, expected_version)
        spec = await _checked(tx, issuers, caller, wanted.spec, before.spec)
        changes = {
            "display_name": wanted.display_name,
            "metadata": before.metadata.relabelled(given.labels, given.annotations),
            "spec": spec,
            "expires_at": before.expiry_with(spec.ttl_seconds),
        }
        return await records.update(tx, caller, GRANTS, before, before.model_copy(update=changes))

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


async def _checked(
    tx: Store, issuers: Issuers, caller: Caller, wanted: GrantSpecIn, before: GrantSpec | None
) -> GrantSpec:
    """Only what is new must exist. So a manifest still applies after one of its clusters or
    issuers has gone, and a second issuer does not change whose groups it means."""
    before = before or GrantSpec(role=wanted.role)
    admitting = [url for url, it in issuers.by_url.items() if it.trusted.rules_for(caller.account)]
    only = admitting[0] if len(admitting) == 1 else None
    spec = wanted.spec((wanted.issuer or before.issuer or only) if wanted.needs_issuer() else None)
    found = await tx.records(CLUSTERS, caller.scope).documents(
        {NAME: In(spec.cluster_names)}, [NAME]
    )
    known = {*before.cluster_names, *(each["metadata"]["name"] for each in found)}
    faults = [
        Violation(f"clusterNames.{at}", f"there is no cluster {name!r}; create it, or apply it too")
        for at, name in enumerate(wanted.cluster_names)
        if name not in known
    ]
    faults += _issuer_faults(wanted, spec.issuer, before, admitting)
    if faults:
        raise BadInput(faults).under("grant.spec")
    return spec


def _issuer_faults(
    wanted: GrantSpecIn, issuer: str | None, before: GrantSpec, admitting: list[str]
) -> Iterator[Violation]:
    choices = (
        f"sign-in rules admit to this account from {some_of(admitting)}"
        if admitting
        else "no sign-in rule admits anybody to this account"
    )
    if wanted.needs_issuer() and (issuer is None or issuer not in (*admitting, before.issuer)):
        yield Violation("issuer", f"must say whose groups and addresses are meant; {choices}")
    for at, subject in enumerate(wanted.subjects):
        if issuer_of(subject) not in (None, *admitting) and subject not in before.subjects:
            yield Violation(f"subjects.{at}", f"names an issuer that is not in use; {choices}")


async def _apply(it: Write, before: Grant | None = None) -> None:
    # A template that found no namespaces leaves the key without a value.
    if it.step.manifest.content["spec"].get("namespaces", ()) is None:
        raise BadInput([EMPTY_NAMESPACES]).under("spec")
    store, issuers = it.backend.store, it.backend.authenticator.issuers
    if before:
        await update_grant(store, issuers, it.caller, it.wanted, None)
    else:
        await create_grant(store, issuers, it.caller, it.wanted)


SERVICE = KindService(RecordKind.GRANT, create=_apply, update=_apply)
