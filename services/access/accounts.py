"""Accounts, which operators manage."""

from collections.abc import Iterable

from adapters.mongo.store import Store
from entities.access.accounts import ACCOUNTS, Account, AccountAccess
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.errors import NotFound
from entities.records.conditions import In
from services.records import records


async def create_account(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.MANAGE_ACCOUNTS)
    return await store.transaction(lambda tx: add_account(tx, caller, name))


async def add_account(tx: Store, caller: Caller, name: str) -> Document:
    account = Account(account_name=name, name=name, display_name=name, created_by=caller.author)
    return await records.create(tx, caller, ACCOUNTS, account)


async def list_accounts(store: Store, caller: Caller) -> list[Document]:
    own = _named([caller.account, *caller.other_roles])
    reach = {} if caller.may(Action.MANAGE_ACCOUNTS) else own
    return sorted(await store.across_accounts(ACCOUNTS, reach), key=lambda each: each["name"])


async def list_access(store: Store, caller: Caller) -> list[Document]:
    return [
        AccountAccess(name=account["name"], role=role).document()
        for account in await list_accounts(store, caller)
        if (role := caller.role_in(account["name"]))
    ]


async def first_existing(store: Store, names: list[str]) -> str:
    found = {each["name"] for each in await store.across_accounts(ACCOUNTS, _named(names))}
    for name in names:
        if name in found:
            return name
    raise NotFound(f"There is no account {names[0]!r}. Create it with infra_createAccount.")


async def require_account(store: Store, name: str) -> None:
    await first_existing(store, [name])


def _named(names: Iterable[str]) -> Document:
    return {"accountName": In(list(names))}
