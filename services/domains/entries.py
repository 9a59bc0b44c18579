"""Domain entries that callers manage. The mirror adds those of Ingresses."""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.domains.domain import DOMAINS, DomainEntry, DomainEntryIn
from entities.errors import InUse
from entities.registry import RecordKind
from services.clusters.membership import hold_cluster
from services.records import records
from services.records.kinds import KindService


async def create_domain(store: Store, caller: Caller, wanted: DomainEntryIn) -> Document:
    caller.require(Action.CHANGE_DOMAIN, wanted.cluster_name)

    async def create(tx: Store) -> Document:
        cluster = await hold_cluster(tx, caller, wanted.cluster_name)
        entry = DomainEntry(
            account_name=caller.account,
            created_by=caller.author,
            cluster_id=cluster.id,
            **wanted.model_dump(),
        )
        return await records.create(tx, caller, DOMAINS, entry)

    return await store.transaction(create)


async def update_domain(
    store: Store, caller: Caller, wanted: DomainEntryIn, expected_version: int | None
) -> Document:
    caller.require(Action.CHANGE_DOMAIN, wanted.cluster_name)

    async def update(tx: Store) -> Document:
        key = {"domainName": wanted.domain_name}
        before = await records.load_for_update(tx, caller, DOMAINS, key, expected_version)
        caller.require(Action.CHANGE_DOMAIN, before.cluster_name)
        after = before.model_copy(update={"display_name": wanted.display_name})
        if wanted.cluster_name != before.cluster_name:
            cluster = await hold_cluster(tx, caller, wanted.cluster_name)
            # From here on the caller owns the entry, and Ingresses do not change it.
            after.cluster_name, after.cluster_id = wanted.cluster_name, cluster.id
            after.ingresses = []
        return await records.update(tx, caller, DOMAINS, before, after)

    return await store.transaction(update)


async def delete_domain(store: Store, caller: Caller, name: str) -> bool:
    # The entry's cluster is not known yet, so a grant for any will do.
    if not any(caller.may(Action.CHANGE_DOMAIN, each.cluster) for each in caller.rights):
        caller.require(Action.CHANGE_DOMAIN)

    async def delete(tx: Store) -> None:
        entry = await tx.records(DOMAINS, caller.scope).get({"domainName": name})
        if entry is None:
            return
        caller.require(Action.CHANGE_DOMAIN, entry.cluster_name)
        if entry.ingresses:
            raise InUse(
                f"The domain {name!r} comes from the Ingress {', '.join(entry.ingresses)} in "
                f"cluster {entry.cluster_name!r}. Remove the host there, and the entry goes too."
            )
        await records.remove(tx, caller, DOMAINS, entry)

    await store.transaction(delete)
    return True


SERVICE = KindService(
    RecordKind.DOMAIN_ENTRY,
    create=lambda it: create_domain(it.backend.store, it.caller, it.wanted),
    update=lambda it, _: update_domain(it.backend.store, it.caller, it.wanted, None),
    delete=lambda it: delete_domain(it.backend.store, it.caller, it.name),
)
