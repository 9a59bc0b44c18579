"""Creating, changing and deleting mirror rules."""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.mirror_rules.rule import MIRROR_RULES, MirrorRule, MirrorRuleIn
from entities.records.kind import NAME
from entities.registry import RecordKind
from services.records import records
from services.records.kinds import KindService


async def create_rule(store: Store, caller: Caller, wanted: MirrorRuleIn) -> Document:
    caller.require(Action.MANAGE_MIRROR_RULES)
    envelope = records.envelope(caller, wanted.display_name, wanted.metadata)
    rule = MirrorRule(**envelope, spec=wanted.spec.spec())
    return await store.transaction(lambda tx: records.create(tx, caller, MIRROR_RULES, rule))


async def update_rule(
    store: Store, caller: Caller, wanted: MirrorRuleIn, expected_version: int | None
) -> Document:
    caller.require(Action.MANAGE_MIRROR_RULES)

    async def update(tx: Store) -> Document:
        key, given = {NAME: wanted.metadata.name}, wanted.metadata
        before = await records.load_for_update(tx, caller, MIRROR_RULES, key, expected_version)
        changes = {
            "display_name": wanted.display_name,
            "metadata": before.metadata.relabelled(given.labels, given.annotations),
            "spec": wanted.spec.spec(),
        }
        after = before.model_copy(update=changes)
        return await records.update(tx, caller, MIRROR_RULES, before, after)

    return await store.transaction(update)


async def delete_rule(store: Store, caller: Caller, name: str) -> bool:
    caller.require(Action.MANAGE_MIRROR_RULES)

    async def delete(tx: Store) -> None:
        rule = await tx.records(MIRROR_RULES, caller.scope).get({NAME: name})
        if rule and not rule.marked_for_deletion:
            await records.mark_for_deletion(tx, caller, MIRROR_RULES, rule)

    await store.transaction(delete)
    return True


SERVICE = KindService(
    RecordKind.MIRROR_RULE,
    create=lambda it: create_rule(it.backend.store, it.caller, it.wanted),
    update=lambda it, _: update_rule(it.backend.store, it.caller, it.wanted, None),
    delete=lambda it: delete_rule(it.backend.store, it.caller, it.name),
)
