"""This process's certificate from the installation's CA. Its key never leaves memory."""

import ssl
from datetime import timedelta

import structlog

from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.kubernetes.credentials import load_identity
from adapters.mongo.store import Store
from entities.base import now
from entities.built_clusters.pki import issue_leaf
from entities.errors import Unavailable
from entities.kubeconfigs.address import PROXY_NAME
from services.kubeconfigs.authority import proxy_authority
from services.records.shared_reads import SharedReads

log = structlog.get_logger()

_LIFETIME, _USED_FOR = timedelta(days=30), timedelta(days=1)


class IssuedCertificate:
    def __init__(self, store: Store, keys: KeyRing) -> None:
        self._store, self._keys = store, keys
        self._context: ssl.SSLContext | None = None
        self._issued_at = now()
        self._renewals: SharedReads[None] = SharedReads()

    async def context(self) -> ssl.SSLContext:
        """Raises `OSError` if there is none yet and the CA cannot be read."""
        # A clock that was set back would leave it not yet valid.
        if not (self._context and timedelta() <= now() - self._issued_at < _USED_FOR):
            await self._renewals.read(None, self._renew)
        if self._context is None:
            raise ConnectionAbortedError
        return self._context

    async def _renew(self) -> None:
        try:
            authority = await proxy_authority(self._store, self._keys)
        except (Unavailable, BrokenSeal) as error:
            log.warning("cannot issue the certificate for kubectl", reason=str(error))
            return
        leaf = issue_leaf(authority, PROXY_NAME, _LIFETIME, names=[PROXY_NAME], is_client=False)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_identity(context, leaf.certificate, leaf.key)
        self._context, self._issued_at = context, now()
