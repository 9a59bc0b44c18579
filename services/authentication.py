"""Finding the caller behind a bearer credential: an API token, or a JWT of a trusted issuer."""

from adapters.mongo.store import Store
from adapters.oidc import claimed_issuer
from entities.access import DEFAULT_ACCOUNT, Caller, Role
from entities.errors import Forbidden, Unauthenticated
from entities.identity import Identity
from entities.names import some_of
from services import tokens
from services.accounts import first_existing
from services.backend import Backend


async def authenticate(
    backend: Backend, secret: str, account: str | None, request_id: str
) -> Caller:
    url = claimed_issuer(secret)
    if url and (issuer := backend.issuers.by_url.get(url)):
        return await _admit(backend.store, await issuer.identify(secret), account, request_id)
    try:
        # An operator may have chosen any text as the first token, even a JWT.
        return await tokens.authenticate(backend.store, secret, account, request_id)
    except Unauthenticated:
        if url is None:
            raise
    raise Unauthenticated(
        f"This server does not trust JWTs from {url[:255]!r}. Its operator can add that issuer, "
        "spelled exactly so, to the file that FLEETGRAPH_OIDC_ISSUERS names."
    )


async def _admit(store: Store, identity: Identity, wanted: str | None, request_id: str) -> Caller:
    author, grants = identity.author, identity.grants
    if identity.is_operator:
        account = await first_existing(store, [wanted] if wanted else [*grants, DEFAULT_ACCOUNT])
        return Caller(author, account, Role.ADMIN, True, request_id)
    if not grants:
        raise Forbidden(
            f"The JWT is valid, but no sign-in rule matches the claims of {author.user_id!r}. "
            "Ask this server's operator for one."
        )
    if wanted and wanted not in grants:
        raise Forbidden(
            f"No sign-in rule admits {author.user_name!r} to that account. X-Account may be: "
            f"{some_of(list(grants), 20)}."
        )
    account = await first_existing(store, [wanted] if wanted else list(grants))
    others = {name: role for name, role in grants.items() if name != account}
    return Caller(author, account, grants[account], False, request_id, others)
