"""Ends a long poll whose client has gone or has lost its access."""

from starlette.requests import Request

from adapters.system.tasks import race
from app.http.gate import Work
from entities.access.rules import Caller
from entities.errors import Unavailable
from services.access.revocation import AccessWatch


async def attend(
    request: Request,
    work: Work,
    watch: AccessWatch,
    secret: str,
    account: str | None,
    caller: Caller,
) -> None:
    with work.waiting(caller.account):
        await race(_raise_when_gone(request), watch.raise_when_lost(secret, account, caller))


async def _raise_when_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    raise Unavailable("The client has gone.")
