"""The installation's CA. It is made on first need, and renewed before it expires."""

from contextlib import suppress
from datetime import timedelta

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.session import NO_ACCOUNT
from entities.base import now
from entities.built_clusters.pki import AUTHORITY_LIFETIME, KeyPair, new_authority, renewed
from entities.errors import AlreadyExists, Conflict
from entities.kubeconfigs.authority import PROXY_AUTHORITIES, ProxyAuthority
from entities.records.record import SYSTEM

_NAME = "proxy-ca"
_RENEW_WITHIN = timedelta(days=365)
"""Longer than any kubeconfig lasts, so none outlives the copy that it holds."""


async def proxy_authority(store: Store, keys: KeyRing) -> KeyPair:
    stored = store.records(PROXY_AUTHORITIES, NO_ACCOUNT)
    while True:
        found = await stored.get({"displayName": _NAME})
        pair = keys.open(found, KeyPair) if found else None
        if found and pair and found.expires_at - now() > _RENEW_WITHIN:
            return pair
        expiry = now() + AUTHORITY_LIFETIME
        # If another replica is quicker, the next round reads what it wrote.
        with suppress(AlreadyExists, Conflict):
            if found and pair:
                after = found.revised(SYSTEM)
                after.expires_at, after.sealed = expiry, keys.seal(found, renewed(pair))
                await stored.save(found, after)
            else:
                first = ProxyAuthority(
                    account_name=NO_ACCOUNT,
                    display_name=_NAME,
                    created_by=SYSTEM,
                    expires_at=expiry,
                )
                first.sealed = keys.seal(first, new_authority(_NAME))
                await stored.insert(first)
