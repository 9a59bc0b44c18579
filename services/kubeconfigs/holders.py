"""Removing the kubeconfigs of a token or a subject that has ended, so that no list shows them."""

from adapters.mongo.store import Store
from entities.kubeconfigs.credential import KUBECONFIGS


async def remove_kubeconfigs(tx: Store, holder: str, account: str | None) -> None:
    """Without `account`, in all of them."""
    if account:
        accounts = {account}
    else:
        held = await tx.across_accounts(KUBECONFIGS, {"holder": holder}, ("accountName",))
        accounts = {each["accountName"] for each in held}
    for each in accounts:
        await tx.records(KUBECONFIGS, each).delete({"holder": holder})
