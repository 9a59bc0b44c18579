"""Records of any kind by their id alone, each as its own get or list shows it to the caller."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from adapters.mongo.locating import ids_by_collection
from entities.access.accounts import ACCOUNTS, TOKENS
from entities.access.cut_offs import CUT_OFFS
from entities.access.rules import Action, Caller
from entities.base import Document, Model, now
from entities.clusters.ids import id_as_cluster, is_attached, stored_id
from entities.events.event import AUDIT, Event, as_event
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS
from entities.plugins.installation import INSTALLATIONS
from entities.records.conditions import Above, In
from entities.records.kind import Kind
from entities.registry import RecordKind
from entities.vpns.gateway import VPN_GATEWAYS
from entities.webhooks.delivery import DELIVERIES
from services.access import accounts, cut_offs
from services.backend import Backend
from services.kubeconfigs import managing
from services.plugins import reading

_Read = Callable[[Backend, Caller, Sequence[str]], Awaitable[list[Document]]]


class Found(NamedTuple):
    model: type[Model]
    """Its GraphQL type."""
    kind: RecordKind | None
    """Its secrets are still closed, and `services.records.kinds.shown` opens them."""
    document: Document


@dataclass(frozen=True)
class _Reader:
    model: type[Model]
    read: _Read
    """May return further records that the caller sees."""
    kind: RecordKind | None = None


async def _in_scope(
    kind: Kind[Any], backend: Backend, caller: Caller, ids: Sequence[str]
) -> list[Document]:
    return await backend.store.records(kind, caller.scope).documents({"_id": In(ids)})


async def _accounts(backend: Backend, caller: Caller, _ids: Sequence[str]) -> list[Document]:
    return await accounts.list_accounts(backend.store, caller)


async def _tokens(backend: Backend, caller: Caller, ids: Sequence[str]) -> list[Document]:
    return await _in_scope(TOKENS, backend, caller, ids) if caller.may(Action.MANAGE_TOKENS) else []


async def _cut_offs(backend: Backend, caller: Caller, _ids: Sequence[str]) -> list[Document]:
    may_list = caller.may(Action.MANAGE_TOKENS)
    return await cut_offs.list_cut_offs(backend.store, caller) if may_list else []


async def _kubeconfigs(backend: Backend, caller: Caller, ids: Sequence[str]) -> list[Document]:
    return await managing.kubeconfigs_among(backend.store, caller, ids)


async def _events(backend: Backend, caller: Caller, ids: Sequence[str]) -> list[Document]:
    kept = {"_id": In(ids), "creationTime": Above(now() - backend.event_retention)}
    return list(map(as_event, await backend.store.records(AUDIT, caller.scope).documents(kept)))


async def _installations(backend: Backend, caller: Caller, ids: Sequence[str]) -> list[Document]:
    found = await _in_scope(INSTALLATIONS, backend, caller, ids)
    return [reading.installation_for(backend.keys, caller, each) for each in found]


_READERS: Mapping[str, _Reader] = {
    **{
        kind.stored.collection: _Reader(
            kind.descriptor.model, partial(_in_scope, kind.stored), kind
        )
        for kind in RecordKind
        if not kind.stored.subset
    },
    ACCOUNTS.collection: _Reader(ACCOUNTS.model, _accounts),
    TOKENS.collection: _Reader(TOKENS.model, _tokens),
    CUT_OFFS.collection: _Reader(CUT_OFFS.model, _cut_offs),
    KUBECONFIGS.collection: _Reader(KUBECONFIGS.model, _kubeconfigs),
    AUDIT.collection: _Reader(Event, _events),
    INSTALLATIONS.collection: _Reader(INSTALLATIONS.model, _installations),
    DELIVERIES.collection: _Reader(DELIVERIES.model, partial(_in_scope, DELIVERIES)),
    RESOURCE_MIRRORS.collection: _Reader(
        RESOURCE_MIRRORS.model, partial(_in_scope, RESOURCE_MIRRORS)
    ),
    VPN_GATEWAYS.collection: _Reader(VPN_GATEWAYS.model, partial(_in_scope, VPN_GATEWAYS)),
}
MODELS = frozenset(
    (*(each.model for each in _READERS.values()), *(kind.descriptor.model for kind in RecordKind))
)
"""Every type that `find` can give."""


async def find(backend: Backend, caller: Caller, ids: Sequence[str]) -> list[Found | None]:
    """One round trip finds the kinds, and then each kind among them takes one."""
    held = await ids_by_collection(backend.store, _READERS, set(map(stored_id, ids)))
    readers = [_READERS[collection] for collection in held]
    reads = (
        each.read(backend, caller, its) for each, its in zip(readers, held.values(), strict=True)
    )
    found: dict[str, Found] = {}
    for reader, documents in zip(readers, await asyncio.gather(*reads), strict=True):
        for each in documents:
            found[each["id"]] = Found(reader.model, reader.kind, each)
            if reader.kind is RecordKind.CLUSTER and is_attached(each):
                attached = RecordKind.BYOK_CLUSTER
                found[id_as_cluster(each)] = found[each["id"]]
                found[each["id"]] = Found(attached.descriptor.model, attached, each)
    return list(map(found.get, ids))
