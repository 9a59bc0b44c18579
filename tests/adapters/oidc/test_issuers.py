import asyncio
import ssl

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

from adapters.oidc import Issuers, claimed_issuer, key_cache
from entities.errors import Unauthenticated, Unavailable
from tests.support.components.canned_http import Answer
from tests.support.components.oidc import DISCOVERY, Key, bare_issuer
from tests.support.pki import Authority
from tests.support.waiting import eventually


class Verifier:
    """One issuer as the server sees it, on a clock that the test moves."""

    def __init__(self, issuer, **settings):
        self.seconds = 0
        self._issuer = Issuers([issuer.trusted(**settings)], lambda: self.seconds).by_url[
            issuer.url
        ]
        self.keys = self._issuer.keys

    async def accepts(self, token):
        try:
            return bool(await self._issuer.verified_claims(token))
        except Unauthenticated as error:
            self.complaint = str(error)
            return False


@pytest.fixture
def issuer():
    with bare_issuer() as it:
        yield it


async def test_every_family_of_asymmetric_keys_is_accepted_with_or_without_a_key_id(issuer):
    shared = rsa.generate_private_key(65537, 2048)
    edwards = Key("EdDSA", ed25519.Ed25519PrivateKey.generate())
    issuer.keys += [Key(), Key("RS256", shared), Key("PS384", shared), edwards]
    verifier = Verifier(issuer)

    for key in issuer.keys:
        assert await verifier.accepts(issuer.token(key))
        assert await verifier.accepts(issuer.token(key, headers={}, aud=["other", "fleetgraph"]))
    assert (await verifier.keys.discovery())["issuer"] == issuer.url
    assert issuer.requests == [DISCOVERY, "/keys"]


async def test_a_token_with_a_wrong_claim_is_refused_with_the_cause(issuer):
    verifier = Verifier(issuer)
    for claims, cause in [
        ({"exp": 1000}, "expired"),
        ({"exp": None}, "`exp`"),
        ({"exp": "soon"}, "malformed"),
        ({"exp": float("inf")}, "malformed"),
        ({"nbf": 2**33}, "not valid yet"),
        ({"aud": "another"}, "for 'fleetgraph'"),
        ({"aud": None}, "`aud`"),
        ({"iss": f"{issuer.url}/"}, "malformed"),
        ({"sub": None}, "`sub`"),
        ({"sub": ""}, "`sub`"),
        ({"sub": "two\nlines"}, "`sub`"),
        ({"sub": 7}, "malformed"),
    ]:
        assert not await verifier.accepts(issuer.token(**claims)), claims
        assert cause in verifier.complaint, claims


async def test_only_a_published_asymmetric_key_can_sign(issuer):
    secret = "s" * 32
    symmetric = jwt.get_algorithm_by_name("HS256").to_jwk(secret, as_dict=True)
    for_encryption = Key()
    useless = [symmetric, for_encryption.jwk | {"use": "enc"}, {"kty": "RSA"}, {"alg": []}, 7]
    issuer.answers["/keys"] = Answer(200, {"keys": [*useless, issuer.keys[0].jwk]})
    verifier = Verifier(issuer)

    for algorithm, key in (("none", None), ("HS256", secret)):
        assert not await verifier.accepts(jwt.encode({"iss": issuer.url}, key, algorithm))
        assert "must be signed with" in verifier.complaint
    assert issuer.requests == []
    for key, headers in ((Key(), {"kid": issuer.keys[0].id}), (Key(), {}), (for_encryption, None)):
        assert not await verifier.accepts(issuer.token(key, headers))
        assert "matches no key" in verifier.complaint
    assert await verifier.accepts(issuer.token())


async def test_a_new_key_is_found_when_it_is_first_used_and_an_old_one_lapses(issuer):
    verifier, old = Verifier(issuer), issuer.token()
    assert await verifier.accepts(old)
    issuer.keys.insert(0, Key())
    verifier.seconds += key_cache.PAUSE_SECONDS
    assert await verifier.accepts(issuer.token())
    assert await verifier.accepts(old)

    del issuer.keys[1]
    verifier.seconds += key_cache.FRESH_SECONDS + 1

    async def is_refused():
        return not await verifier.accepts(old)

    await eventually(is_refused, interval=0.01)
    assert issuer.requests == [DISCOVERY, "/keys", "/keys", "/keys"]


async def test_unknown_key_ids_cause_one_fetch_in_each_pause(issuer):
    verifier = Verifier(issuer)
    for fetches in (1, 1, 2):
        verifier.seconds = (fetches - 1) * key_cache.PAUSE_SECONDS
        tokens = [issuer.token(Key()) for _ in range(20)]
        assert not any(await asyncio.gather(*map(verifier.accepts, tokens)))
        assert issuer.requests.count("/keys") == fetches


async def test_known_keys_outlast_an_outage_for_a_while(issuer):
    verifier, token = Verifier(issuer), issuer.token()
    assert await verifier.accepts(token)
    issuer.answers = {DISCOVERY: Answer(503), "/keys": Answer(503)}

    verifier.seconds = key_cache.FRESH_SECONDS + 1
    assert await verifier.accepts(token)
    with pytest.raises(Unavailable, match="status 503"):
        await verifier.accepts(issuer.token(Key()))
    verifier.seconds = key_cache.USABLE_SECONDS + 1
    for _ in range(3):
        with pytest.raises(Unavailable):
            await verifier.accepts(token)
    assert len(issuer.requests) == 4

    issuer.answers = {}
    verifier.seconds += key_cache.PAUSE_SECONDS
    assert await verifier.accepts(token)


async def test_an_issuer_that_answers_nonsense_is_unavailable(issuer):
    for path, answer, cause in [
        (DISCOVERY, Answer(200, "<html>"), "JSON object"),
        (DISCOVERY, Answer(302, "", {"Location": "/keys"}), "status 302"),
        (DISCOVERY, Answer(200, {"issuer": "other"}), "calls itself 'other'"),
        (DISCOVERY, Answer(200, {"issuer": issuer.url, "jwks_uri": "/keys"}), "no https"),
        ("/keys", Answer(200, {"keys": None}), "key set"),
        ("/keys", Answer(200, " " * (2**20 + 1)), "more than 1 MiB"),
    ]:
        issuer.answers = {path: answer}
        with pytest.raises(Unavailable, match=cause):
            await Verifier(issuer).accepts(issuer.token())


async def test_an_issuer_that_hangs_is_given_up_on(issuer, timing):
    timing(oidc_timeout=0.05)
    issuer.is_awake.clear()
    with pytest.raises(Unavailable, match="did not answer"):
        await Verifier(issuer).accepts(issuer.token())


async def test_a_private_authority_is_trusted_only_when_it_is_named(tmp_path):
    authority, tls = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.server("127.0.0.1").write(tmp_path, "server"))
    (tmp_path / "ca.pem").write_text(authority.pem)
    with bare_issuer(tls) as issuer:
        with pytest.raises(Unavailable, match="caFile"):
            await Verifier(issuer).accepts(issuer.token())
        assert await Verifier(issuer, caFile=tmp_path / "ca.pem").accepts(issuer.token())


@pytest.mark.parametrize("text", ["fg_token", "a.b.c", "..", "e30.W10.", "e30.e30.", "é.\udc80.x"])
def test_other_credentials_claim_no_issuer(text):
    assert claimed_issuer(text) is None
