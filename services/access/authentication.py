"""Finding the caller behind a credential: an API token, a trusted issuer's JWT, or a session."""

from dataclasses import dataclass, field, replace
from datetime import timedelta

from cachetools import TTLCache

from adapters.mongo.lists.counts import access_version
from adapters.mongo.store import Store
from adapters.oidc import Issuer, Issuers, claimed_issuer
from entities.access.accounts import DEFAULT_ACCOUNT, Role, Token, secret_digest
from entities.access.issuers import Identity
from entities.access.rules import Caller
from entities.access.session import SESSION_PREFIX, OpenedSession
from entities.clusters.cluster import ClusterRecord
from entities.errors import Forbidden, Unauthenticated
from entities.kubeconfigs.credential import KUBECONFIG_PREFIX
from entities.names import some_of
from services.access import cut_offs, sessions, tokens
from services.access.accounts import first_existing
from services.access.rights import GrantState, with_grants
from services.installation.pause import PauseCheck
from services.kubeconfigs import checking

_KEPT, _KEPT_SECONDS = 2000, 60


@dataclass(frozen=True)
class _Checked:
    """What the records said of a kubeconfig's credential, at that access version or later."""

    version: object
    presented: checking.Presented
    caller: Caller
    grants: GrantState | None


@dataclass(frozen=True)
class Authenticator:
    store: Store
    issuers: Issuers
    pause: PauseCheck
    _checked: TTLCache[tuple[str, ...], _Checked, float] = field(
        init=False, repr=False, default_factory=lambda: TTLCache(_KEPT, _KEPT_SECONDS)
    )

    async def authenticate(self, secret: str, account: str | None, request_id: str) -> Caller:
        caller = await self._caller(await self._holder(secret), account, request_id)
        return await with_grants(self.store, caller)

    async def authenticate_for_proxy(
        self, secret: str, account: str, cluster_name: str, request_id: str
    ) -> tuple[Caller, ClusterRecord]:
        """For a kubeconfig's credential, which nothing else takes.

        Each call reads the access version, and the records again only if that has moved. Requests
        share the cluster's record, so none may alter it, and its heartbeat may be old.
        """
        key = secret_digest(secret), account, cluster_name
        version = await access_version(self.store.database)
        known = self._checked.get(key)
        if known is None or known.version != version or known.presented.has_expired():
            found = await checking.check(self.store, self.issuers, secret, account, cluster_name)
            caller = await self._caller(found.holder, account, request_id)
            grants = await GrantState.read_for(self.store, caller)
            known = self._checked[key] = _Checked(version, found, caller, grants)
        caller = replace(known.caller, request_id=request_id)
        if known.grants:
            caller = await known.grants.applied_to(caller)
        return caller, known.presented.cluster

    async def _caller(
        self, holder: Token | Identity, account: str | None, request_id: str
    ) -> Caller:
        """Without its grants."""
        await self._require_resumed(holder)
        if isinstance(holder, Token):
            return await tokens.caller_of(self.store, holder, account, request_id)
        return await _admit(self.store, holder, account, request_id)

    async def sign_in(self, secret: str, lifetime: timedelta) -> OpenedSession:
        """The session does not outlast the token or JWT, and cannot itself open another."""
        if issuer := self._trusted_issuer(secret):
            claims = await issuer.verified_claims(secret)
            identity = issuer.trusted.identity(claims)
            left = sessions.remaining_life(claims, lifetime)
            await self._require_resumed(identity)
            return await sessions.open_for_identity(self.store, identity, claims, left)
        token = await _token(self.store, secret)
        await self._require_resumed(token)
        return await sessions.open_for_token(self.store, token, lifetime)

    async def _require_resumed(self, holder: Token | Identity) -> None:
        if not holder.is_operator:
            await self.pause.require_resumed(self.store)

    async def _holder(self, secret: str) -> Token | Identity:
        if issuer := self._trusted_issuer(secret):
            return await issuer.identify(secret)
        if secret.startswith(SESSION_PREFIX) and (
            holder := await sessions.holder_of(self.store, self.issuers, secret)
        ):
            return holder
        return await _token(self.store, secret)

    def _trusted_issuer(self, secret: str) -> Issuer | None:
        return self.issuers.by_url.get(claimed_issuer(secret) or "")


async def _token(store: Store, secret: str) -> Token:
    try:
        # An operator may have chosen any text as the first token, even a JWT.
        return await tokens.find(store, secret)
    except Unauthenticated:
        if secret.startswith(SESSION_PREFIX):
            raise Unauthenticated("The session has ended. Sign in again.") from None
        if secret.startswith(KUBECONFIG_PREFIX):
            raise Unauthenticated("A kubeconfig's credential is for kubectl alone.") from None
        if (url := claimed_issuer(secret)) is None:
            raise
    raise Unauthenticated(
        f"This server does not trust JWTs from {url[:255]!r}. Its operator can add that issuer, "
        "spelled exactly so, to the file that FLEETGRAPH_OIDC_ISSUERS names."
    )


async def _admit(store: Store, identity: Identity, wanted: str | None, request_id: str) -> Caller:
    identity = await cut_offs.admitted(store, identity)
    author, grants = identity.author, identity.grants
    if identity.is_operator:
        account = await first_existing(store, [wanted] if wanted else [*grants, DEFAULT_ACCOUNT])
        return Caller(author, account, Role.ADMIN, True, request_id)
    identity.require_admission()
    if wanted and wanted not in grants:
        raise Forbidden(
            f"No sign-in rule admits {author.user_name!r} to that account. {identity.causes()}"
            f"X-Account may be: {some_of(list(grants), 20)}."
        )
    account = await first_existing(store, [wanted] if wanted else list(grants))
    others = {name: role for name, role in grants.items() if name != account}
    caller = Caller(author, account, grants[account], False, request_id, others)
    return replace(caller, groups=identity.groups, subjects=identity.subjects)
