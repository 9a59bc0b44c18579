"""Checks JWTs against the issuers that the operator trusts. No other issuer is ever contacted."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import jwt

from adapters.oidc.key_cache import KeyCache
from adapters.oidc.provider import KEY_TYPES, SigningKey
from entities.access.issuers import MAX_SUBJECT_LENGTH, Identity, TrustedIssuer
from entities.base import Document
from entities.errors import Unauthenticated

LEEWAY_SECONDS = 30
_MAX_TOKEN_LENGTH = 64 * 1024
_MALFORMED = (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError)


def claimed_issuer(token: str) -> str | None:
    """A JWT's unverified issuer. None for any other credential."""
    if token.count(".") == 2 and len(token) <= _MAX_TOKEN_LENGTH:
        with suppress(*_MALFORMED):
            issuer = jwt.decode(token, options={"verify_signature": False}).get("iss")
            return issuer if isinstance(issuer, str) else None
    return None


class Issuer:
    def __init__(self, trusted: TrustedIssuer, clock: Callable[[], float]) -> None:
        self.trusted, self.keys = trusted, KeyCache(trusted, clock)

    async def identify(self, token: str) -> Identity:
        return self.trusted.identity(await self.verified_claims(token))

    async def verified_claims(self, token: str) -> Document:
        header = _header(token)
        claims = self._decode(token, header, self.keys.known())
        if claims is None:
            claims = self._decode(token, header, await self.keys.latest())
        if claims is None:
            raise Unauthenticated(
                f"The JWT's signature matches no key that {self.trusted.url} publishes. "
                "Get a new token."
            )
        subject = claims["sub"]
        if not (0 < len(subject) <= MAX_SUBJECT_LENGTH and subject.isprintable()):
            raise Unauthenticated(
                f"The JWT's `sub` must be 1 to {MAX_SUBJECT_LENGTH} printable characters."
            )
        return claims

    def _decode(self, token: str, header: Document, keys: list[SigningKey]) -> Document | None:
        """None if none of the keys signed it."""
        for key in (each for each in keys if each.could_have_signed(header)):
            try:
                return jwt.decode(
                    token,
                    key.jwk.key,
                    algorithms=[header["alg"]],
                    issuer=self.trusted.url,
                    audience=self.trusted.audiences,
                    leeway=LEEWAY_SECONDS,
                    options={"require": ["iss", "sub", "aud", "exp"]},
                )
            except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
                continue
            except _MALFORMED as error:
                raise Unauthenticated(self._explain(error)) from None
        return None

    def _explain(self, error: Exception) -> str:
        match error:
            case jwt.ExpiredSignatureError():
                return "The JWT has expired. Get a new one from its issuer."
            case jwt.ImmatureSignatureError():
                return "The JWT is not valid yet. Check the clocks of its issuer and this server."
            case jwt.InvalidAudienceError():
                wanted = " or ".join(map(repr, self.trusted.audiences))
                return f"The JWT is for another audience. Ask its issuer for one for {wanted}."
            case jwt.MissingRequiredClaimError():
                return f"The JWT lacks the claim `{error.claim}`. Send an ID token."
        return "The JWT's claims are malformed. Send an ID token as its issuer made it."


class Issuers:
    def __init__(
        self, trusted: Iterable[TrustedIssuer] = (), clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.by_url = {each.url: Issuer(each, clock) for each in trusted}


def _header(token: str) -> Document:
    try:
        header = jwt.get_unverified_header(token)
    except _MALFORMED:
        raise Unauthenticated("The JWT's header is malformed. Get a new token.") from None
    if not isinstance(header.get("alg"), str) or header["alg"] not in KEY_TYPES:
        raise Unauthenticated(f"The JWT must be signed with one of {', '.join(KEY_TYPES)}.")
    return header
