"""Marks the tokens that a grant names, so that other viewers' requests need not look for grants.

Both writers take one lock. Otherwise a token and its grant, created together, could each miss the
other.
"""

from collections.abc import Iterable

from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.accounts import TOKENS, Role
from entities.access.grants import GRANTS
from entities.records.conditions import In, Not


async def is_granted(tx: Store, account: str, token_name: str) -> bool:
    await _lock(tx, account)
    named = {"spec.subjects": token_name}
    return bool(await tx.records(GRANTS, account).documents(named, ["_id"], 1))


async def mark_granted(tx: Store, account: str, subjects: Iterable[str]) -> None:
    await _lock(tx, account)
    tokens = tx.records(TOKENS, account)
    unmarked = {"name": In(list(subjects)), "role": Role.VIEWER, "wasGranted": Not(True)}
    if found := await tokens.documents(unmarked, ["_id"]):
        await tokens.set_each([(each, {"wasGranted": True}) for each in found])


async def _lock(tx: Store, account: str) -> None:
    await take_lock(tx, f"{account}/granted-tokens")
