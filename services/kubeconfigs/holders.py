"""Removing the kubeconfigs of a token, a subject or a session that has ended."""

from adapters.mongo.store import Store
from entities.kubeconfigs.credential import KUBECONFIGS


async def remove_kubeconfigs(
    tx: Store, holder: str, account: str | None, session_id: str | None = None
) -> None:
    """Without `account`, in all of them. With `session_id`, only those that it issued."""
    where = {"holder": holder} | ({"sessionId": session_id} if session_id else {})
    if account:
        accounts = {account}
    else:
        held = await tx.across_accounts(KUBECONFIGS, where, ("accountName",))
        accounts = {each["accountName"] for each in held}
    for each in accounts:
        await tx.records(KUBECONFIGS, each).delete(where)
