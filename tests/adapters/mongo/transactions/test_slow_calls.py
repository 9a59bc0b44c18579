import asyncio

import pytest

from entities.access.accounts import ACCOUNTS
from entities.errors import Unavailable


async def test_a_discarded_transaction_has_no_effect_even_afterwards(backend, api):
    effects = []

    async def note(_store):
        effects.append("ran")

    async def change(tx):
        await tx.records(ACCOUNTS, api.account).delete({})
        await tx.once_committed(note)
        tx.discard()
        return "result"

    assert await backend.store.transaction(lambda tx: tx.transaction(change)) == "result"
    assert await backend.store.records(ACCOUNTS, api.account).get({})
    assert effects == []


async def test_a_call_that_never_answers_ends_the_transaction_and_is_cancelled(backend, timing):
    timing(slow_calls_wait=0, slow_calls_total=0)
    never = asyncio.Future()
    with pytest.raises(Unavailable, match="nothing was changed"):
        await backend.store.transaction(lambda tx: tx.slow_call("key", lambda: never))
    assert never.cancelled()
