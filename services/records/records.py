"""Reading and changing records of any kind.

The changes take a transaction, and write the audit entry into it.
"""

from collections.abc import Sequence
from typing import Any

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.errors import Conflict, NotFound
from entities.events.entries import entry_about, is_public
from entities.events.event import AUDIT, AuditAction
from entities.events.field_changes import field_changes
from entities.manifests.ownership import OWNERSHIPS
from entities.records.conditions import In, any_of
from entities.records.kind import Kind, R
from entities.records.record import SYSTEM, CreatedOrUpdatedBy, MetadataIn
from entities.registry import MANIFEST_KINDS, RecordKind

_BOOKKEEPING = {"recordVersion", "updateTime", "lastUpdatedBy", "status", "syncStatus"}


def missing(kind: Kind[Any], account: str, key: Document) -> NotFound:
    return NotFound(f"There is no {kind.describe(key)} in account {account!r}.")


async def get(store: Store, caller: Caller, kind: Kind[Any], key: Document) -> Document:
    found = await store.records(kind, caller.scope).documents(key, limit=1)
    if not found:
        raise missing(kind, caller.account, key)
    return found[0]


async def get_many(
    store: Store, caller: Caller, kind: Kind[Any], keys: Sequence[Document]
) -> list[Document | None]:
    """The record at each of `kind`'s keys, or None, in one query."""
    wanted = [tuple(key.get(path) for path in kind.key) for key in keys]
    alternatives = [dict(zip(kind.key, values, strict=True)) for values in set(wanted)]
    found = await store.records(kind, caller.scope).documents(any_of(*alternatives))
    by_key = {tuple(kind.key_of(document).values()): document for document in found}
    return [by_key.get(values) for values in wanted]


async def get_by_ids(
    store: Store, caller: Caller, kind: Kind[Any], ids: Sequence[str]
) -> list[Document | None]:
    found = await store.records(kind, caller.scope).documents({"_id": In(ids)})
    return list(map({each["_id"]: each for each in found}.get, ids))


async def load(store: Store, caller: Caller, kind: Kind[R], key: Document) -> R:
    record = await store.records(kind, caller.scope).get(key)
    if record is None:
        raise missing(kind, caller.account, key)
    return record


async def load_for_update(
    store: Store, caller: Caller, kind: Kind[R], key: Document, expected_version: int | None
) -> R:
    record = await load(store, caller, kind, key)
    if record.marked_for_deletion:
        raise Conflict(f"The {kind.describe(key)} is being deleted, so it cannot be changed.")
    if expected_version not in (None, record.record_version):
        raise Conflict(
            f"The {kind.describe(key)} is at version {record.record_version}, not "
            f"{expected_version}. Read it again and repeat your change."
        )
    return record


def envelope(caller: Caller, display_name: str, metadata: MetadataIn) -> Document:
    """The constructor arguments that every new `NamedRecord` takes from its request."""
    named = {"display_name": display_name, "metadata": metadata.metadata()}
    return named | {"account_name": caller.account, "created_by": caller.author}


def envelope_in(cluster: ClusterRecord, name: str, author: CreatedOrUpdatedBy = SYSTEM) -> Document:
    """The same for a record that the server makes as part of a cluster."""
    owner = {"account_name": cluster.account_name, "cluster_name": cluster.metadata.name}
    return owner | {"cluster_id": cluster.id, "display_name": name, "created_by": author}


async def create(
    tx: Store, caller: Caller, kind: Kind[R], record: R, *, message: str = ""
) -> Document:
    await tx.records(kind, record.account_name).insert(record)
    await audit(tx, caller, AuditAction.CREATE, kind, record.document(), message=message)
    return record.document()


async def update(tx: Store, caller: Caller, kind: Kind[R], before: R, after: R) -> Document:
    """Store `after` as the next version. Without a difference, nothing is written."""
    old, new = before.document(), after.document()
    changed = sorted(
        k for k in (old.keys() | new.keys()) - _BOOKKEEPING if old.get(k) != new.get(k)
    )
    if not changed:
        return old
    after = after.revised(caller.author)
    await tx.records(kind, before.account_name).save(before, after)
    changes = field_changes(kind, old, new) if is_public(kind) else []
    await audit(tx, caller, AuditAction.UPDATE, kind, after.document(), changed, changes=changes)
    return after.document()


async def mark_for_deletion(tx: Store, caller: Caller, kind: Kind[R], record: R) -> R:
    marked = record.model_copy(update={"marked_for_deletion": True}).revised(caller.author)
    await tx.records(kind, record.account_name).save(record, marked)
    await audit(tx, caller, AuditAction.DELETE, kind, marked.document())
    return marked


async def remove(tx: Store, caller: Caller, kind: Kind[R], record: R) -> None:
    await tx.records(kind, record.account_name).delete({"_id": record.id})
    await _forget_owners(tx, kind, record)
    await audit(tx, caller, AuditAction.DELETE, kind, record.document())


async def finish_deletion(
    tx: Store, kind: Kind[R], record: R, *, unless_changed: bool = False
) -> None:
    """The last step of a deletion, once the record's outside resources are gone."""
    version = {"recordVersion": record.record_version} if unless_changed else {}
    was_there = await tx.records(kind, record.account_name).delete({"_id": record.id, **version})
    if was_there:
        await _forget_owners(tx, kind, record)
    if was_there and is_public(kind):
        entry = entry_about(kind, record.document(), SYSTEM, AuditAction.REMOVED)
        await tx.records(AUDIT, entry.account_name).insert(entry)


async def _forget_owners(tx: Store, kind: Kind[R], record: R) -> None:
    if RecordKind.covering(kind) in MANIFEST_KINDS:
        await tx.records(OWNERSHIPS, record.account_name).delete({"recordId": record.id})


async def audit(
    tx: Store,
    caller: Caller,
    action: AuditAction,
    kind: Kind[Any],
    subject: Document,
    changed_fields: Sequence[str] = (),
    **details: Any,
) -> None:
    """`details` are further fields of the entry, such as `message`. Viewers read them."""
    details |= {"changed_fields": list(changed_fields), "request_id": caller.request_id}
    entry = entry_about(kind, subject, caller.author, action, **details)
    await tx.records(AUDIT, entry.account_name).insert(entry)
