"""Finding the caller behind a bearer credential."""

from entities.access import Caller
from services import tokens
from services.backend import Backend


async def authenticate(
    backend: Backend, secret: str, account: str | None, request_id: str
) -> Caller:
    return await tokens.authenticate(backend.store, secret, account, request_id)
