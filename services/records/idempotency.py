"""Running a mutation at most once for a key.

The mutation joins the transaction that keeps its result, so both are stored or neither is.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from adapters.mongo.failures import Contended
from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.rules import Action, Caller
from entities.base import now
from entities.errors import Conflict, Forbidden, LimitExceeded
from entities.records.conditions import AtMost
from entities.records.idempotency import (
    KEPT_FOR,
    KEPT_RESULTS,
    KEY_HEADER,
    FirstAnswer,
    KeptResult,
    KeyedRequest,
    packed,
    unpacked,
)
from services.backend import Backend

MAX_RESULT_BYTES = 15 * 1024 * 1024
"""MongoDB's documents end at 16 MiB."""


@dataclass(frozen=True)
class Answer:
    result: Any
    is_replay: bool


async def once(
    backend: Backend,
    caller: Caller,
    request: KeyedRequest,
    response_key: str,
    mutate: Callable[[Backend], Awaitable[Any]],
) -> Answer:
    """`response_key` tells apart the mutation fields of one request."""
    digest = request.digest_for(caller)

    async def run(tx: Store) -> Answer:
        await _take_key(tx, digest)
        inside = replace(backend, store=tx)
        if first := await _first_answer(inside, caller, request, response_key):
            return Answer(unpacked(first.result), is_replay=True)
        result = await mutate(inside)
        if not tx.is_discarded:
            await _keep(inside, caller, request, response_key, result)
        return Answer(result, is_replay=False)

    return await backend.store.transaction(run)


async def first_value(
    backend: Backend, caller: Caller, request: KeyedRequest, response_key: str, value: str
) -> str:
    """`backend` is outside the mutation's transaction, which may never commit."""

    async def own(_: Backend) -> str:
        return value

    return str((await once(backend, caller, request.for_first_value(), response_key, own)).result)


async def _take_key(tx: Store, digest: str) -> None:
    """A concurrent retry waits here, before it calls a cluster or a plugin."""
    try:
        await take_lock(tx, f"idempotency/{digest}")
    except Contended:
        raise Contended(f"A request with this {KEY_HEADER} is still running. Try again.") from None


async def _first_answer(
    backend: Backend, caller: Caller, request: KeyedRequest, response_key: str
) -> FirstAnswer | None:
    kept = backend.store.records(KEPT_RESULTS, caller.whole_account)
    of_key = {"keyDigest": request.digest_for(caller)}
    # MongoDB removes them too, but only about once a minute.
    await kept.delete(of_key | {"expiresAt": AtMost(now())})
    own = await kept.get(of_key | {"responseKey": response_key})
    found = own or await kept.get(of_key)
    first = backend.keys.open(found, FirstAnswer) if found else None
    if first is None:
        return None
    # Check this first, or the two errors would tell a demoted caller if its guess was right.
    if not caller.has_at_least(first.roles, operator=first.was_operator):
        raise Forbidden(
            f"This {KEY_HEADER} was used with a higher role than {caller.author.user_name!r} has "
            "now, so its result is withheld. Ask an admin for that role."
        )
    if not caller.still_holds(first.rights):
        raise Forbidden(
            f"This {KEY_HEADER} was used with a grant that {caller.author.user_name!r} has lost, "
            "so its result is withheld. See `fleetgraph can-i`, or ask an admin."
        )
    if first.fingerprint != request.fingerprint:
        raise Conflict(
            f"This {KEY_HEADER} was used for another request. Send the same query and variables "
            "again, or use a new key."
        )
    return first if own else None


async def _keep(
    backend: Backend, caller: Caller, request: KeyedRequest, response_key: str, result: Any
) -> None:
    # An admin of several accounts may create a token in another one than the request's.
    other = result.get("accountName") if isinstance(result, dict) else None
    accounts = {caller.account, other or caller.account}
    first = FirstAnswer(
        fingerprint=request.fingerprint,
        roles={each: role for each in accounts if (role := caller.role_in(each))},
        was_operator=caller.may(Action.MANAGE_ACCOUNTS),
        rights=caller.rights,
        result=packed(result),
    )
    kept = KeptResult(
        account_name=caller.account,
        display_name=KEPT_RESULTS.noun,
        created_by=caller.author,
        key_digest=request.digest_for(caller),
        response_key=response_key,
        expires_at=now() + KEPT_FOR,
    )
    kept.sealed = backend.keys.seal(kept, first)
    if len(kept.sealed.data) > MAX_RESULT_BYTES:
        raise LimitExceeded(
            f"The result is over {MAX_RESULT_BYTES // 1024**2} MiB, too large to keep for an "
            f"{KEY_HEADER}, so nothing was changed. Split the request."
        )
    await backend.store.records(KEPT_RESULTS, caller.whole_account).insert(kept)
