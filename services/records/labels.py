"""Adding and removing labels of any writable kind.

The record's own manifest is applied with the new labels, so its kind's roles, rules and admission
plugins hold. It is read in the same transaction, which runs again after a concurrent edit.
"""

from dataclasses import replace

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.errors import BadInput, Forbidden, NotFound
from entities.manifests.apply import ApplyRequest
from entities.manifests.plan import manifest_of, plan_of
from entities.records.relabelling import LabelResult, Relabelling
from services.backend import Backend
from services.records import records
from services.records.kinds import Write, service_of, stored_record

_LABELS = "metadata.labels"


async def relabel(backend: Backend, caller: Caller, wanted: Relabelling) -> Document:
    caller.require(Action.APPLY)

    async def change(tx: Store) -> Document:
        record = await _load(tx, caller, wanted)
        before = value_at(record, _LABELS) or {}
        manifest = manifest_of(wanted.kind, record)
        manifest["metadata"]["labels"] = wanted.applied_to(before)
        (step,) = plan_of(ApplyRequest(records=[manifest])).steps
        BadInput.raise_for(
            replace(each, path=each.path.removeprefix("records.0.")) for each in step.violations
        )
        write = Write(replace(backend, store=tx), caller, step, step.wanted, is_dry_run=False)
        stored = await stored_record(tx, caller, step.kind, step.key)
        await service_of(step.kind).update(write, stored)
        # An admission plugin may have had its say.
        after = value_at(await _load(tx, caller, wanted), _LABELS) or {}
        return LabelResult(changed=after != before, labels=after).document()

    return await backend.store.transaction(change)


async def _load(tx: Store, caller: Caller, wanted: Relabelling) -> Document:
    """Whole, since a manifest of what a guest is shown would change more than the labels."""
    kind, key = wanted.kind.stored, wanted.key
    try:
        await records.load_for_update(tx, caller, kind, key, None)
    except NotFound:
        if caller.outranks_grants:
            raise
        raise Forbidden(
            f"{caller.author.user_name!r} has no grant for a {kind.describe(key)}, or there is "
            "none. See `fleetgraph can-i`, or ask an admin."
        ) from None
    (record,) = await tx.records(kind, caller.whole_account).documents(key)
    return record
