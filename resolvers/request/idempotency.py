"""Gives every mutation the `Idempotency-Key` header, so that no resolver has to handle it.

What is kept is the mutation's own value. The fields below it are resolved again on a replay, with
their own checks of the caller and their own audit entries.
"""

from dataclasses import replace
from functools import partial, wraps
from typing import Any

from entities.records.idempotency import KeyedRequest
from resolvers.request.context import Call, Context
from schema.fields import MUTATION, Fields, Resolver
from services.backend import Backend
from services.records.idempotency import first_value, once


class KeyedContext(Context):
    def __init__(self, plain: Context, request: KeyedRequest) -> None:
        super().__init__(plain.backend, plain.caller, plain.watch_client, plain.sender)
        self.request = request
        self.has_replayed = False


def with_keys(file: Fields) -> Fields:
    resolvers = [_keyed(each) if each.owner == MUTATION else each for each in file.resolvers]
    return replace(file, resolvers=resolvers)


def _keyed(mutation: Resolver) -> Resolver:
    @wraps(mutation.function)
    async def resolve(call: Call, /, *arguments: Any, **named: Any) -> Any:
        context = call.context
        if not isinstance(context, KeyedContext):
            return await mutation.function(call, *arguments, **named)

        response_key = str(call.info.path.key)
        keyed = context.backend, context.caller, context.request, response_key

        async def mutate(backend: Backend) -> Any:
            inner = Context(backend, context.caller, context.watch_client, context.sender)
            inner.first_value = partial(first_value, *keyed)
            return await mutation.function(Call(inner, call.parent, call.info), *arguments, **named)

        answer = await once(*keyed, mutate)
        context.has_replayed |= answer.is_replay
        return answer.result

    return replace(mutation, function=resolve)
