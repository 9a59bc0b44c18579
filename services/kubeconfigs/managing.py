"""Listing and revoking kubeconfigs: one's own, and for admins the whole account's."""

from collections.abc import Sequence

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.errors import NotFound
from entities.events.event import AuditAction
from entities.kubeconfigs.credential import KUBECONFIGS, Kubeconfig
from entities.names import some_of
from entities.records.conditions import Above, In
from services.records import listing, records
from services.records.listing import ListRequest


async def list_kubeconfigs(store: Store, caller: Caller, request: ListRequest) -> Document:
    return await listing.page(
        store, caller, KUBECONFIGS, request, _managed_by(caller), visible=_live(), unscoped=True
    )


async def kubeconfigs_among(store: Store, caller: Caller, ids: Sequence[str]) -> list[Document]:
    where = {"_id": In(ids)} | _live() | _managed_by(caller)
    return await store.records(KUBECONFIGS, caller.whole_account).documents(where)


async def revoke_kubeconfig(store: Store, caller: Caller, kubeconfig_id: str) -> bool:
    """`kubeconfig_id` may be a secret that was sent by mistake, so no error repeats it."""

    async def revoke(tx: Store) -> None:
        stored = tx.records(KUBECONFIGS, caller.whole_account)
        if not (found := await stored.get({"_id": kubeconfig_id} | _managed_by(caller))):
            raise NotFound(
                "No kubeconfig that you may revoke has that id; it may have ended already. Give "
                "an `id` from infra_listKubeconfigs or `fleetgraph kubeconfig --list`."
            )
        await _remove(tx, caller, found)

    await store.transaction(revoke)
    return True


async def _remove(tx: Store, caller: Caller, record: Kubeconfig) -> None:
    await tx.records(KUBECONFIGS, record.account_name).delete({"_id": record.id})
    message = f"It let {record.created_by.user_name!r} reach {some_of(record.cluster_names, 25)}."
    await records.audit(
        tx, caller, AuditAction.DELETE, KUBECONFIGS, record.document(), message=message
    )


def _live() -> Document:
    """Expired ones are removed only once an hour."""
    return {"expiresAt": Above(now())}


def _managed_by(caller: Caller) -> Document:
    own = {"createdBy.userId": caller.author.user_id}
    return {} if caller.may(Action.MANAGE_KUBECONFIGS) else own
