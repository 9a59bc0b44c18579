"""Rules on addresses need the issuer's proof, and a refusal says what was missing."""

from contextlib import asynccontextmanager

import pytest

from adapters.oidc import Issuers
from entities.access.issuers import TrustedIssuer
from entities.errors import Forbidden
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.components.oidc import bare_issuer

GOOGLE, GITHUB = "https://accounts.google.com", "https://token.actions.githubusercontent.com"
PRIVATE, ADDRESS, STAFF = "https://sso.example.com", "one@example.com", "*@example.com"
ROBOT = "deploy@shop.iam.gserviceaccount.com"
VERIFIED = {"email": ADDRESS, "email_verified": True}
OVERAGE = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "x"}}}
ME = "{ infra_me { userName userEmail role } }"


def rule(claims, account="default"):
    return {"claims": claims, "accounts": account, "role": "member"}


def identity(url, wanted, claims, **settings):
    issuer = {"url": url, "audiences": "fleet", "rules": [rule(wanted)]} | settings
    return TrustedIssuer.model_validate(issuer).identity({"sub": "s"} | claims)


@pytest.fixture
def trusting(backend):
    @asynccontextmanager
    async def trusting(*rules, **settings):
        with bare_issuer() as issuer:
            issuers = Issuers([issuer.trusted(rules=list(rules), **settings)])
            async with client_of(with_issuers(backend, issuers)) as http:
                yield lambda account=None, **claims: Api(http, issuer.token(**claims), account)

    return trusting


async def test_an_address_without_proof_is_refused_with_the_remedy(trusting):
    async with trusting(rule({"email": STAFF})) as caller:
        refusal = await caller(email=ADDRESS).refusal(ME)
        assert (refusal["code"], "`trustEmails`" in refusal["message"]) == ("FORBIDDEN", True)
        assert (await caller(**VERIFIED).one(ME))["userEmail"] == ADDRESS
        assert "trustEmails" not in (await caller(email="a@b.example").refusal(ME))["message"]
    async with trusting(rule({"email": STAFF}), trustEmails=True) as caller:
        assert (await caller(email=ADDRESS).one(ME))["userEmail"] == ADDRESS
        assert (await caller(email=ADDRESS, email_verified=False).post(ME)).status_code == 403


async def test_an_address_without_proof_names_nobody(trusting):
    async with trusting(rule({"groups": "ops"}), nameClaim="email") as caller:
        me = await caller(email=ADDRESS, groups="ops").one(ME)
    assert (me["userName"], me["userEmail"]) == ("job", "")


@pytest.mark.parametrize(
    ("url", "wanted", "claims", "admitted"),
    [
        (PRIVATE, {"email": ADDRESS}, {"email": ADDRESS}, False),
        (PRIVATE, {"email": STAFF}, VERIFIED | {"email_verified": None}, False),
        (PRIVATE, {"email": STAFF}, VERIFIED | {"email_verified": "true"}, True),
        (PRIVATE, {"email": STAFF}, {"email": ADDRESS, "xms_edov": True}, True),
        (PRIVATE, {"email": STAFF}, {"email": ADDRESS, "xms_edov": "1"}, True),
        (PRIVATE, {"email": STAFF}, VERIFIED | {"xms_edov": False}, False),
        (PRIVATE, {"email": STAFF}, {"email": ADDRESS, "hd": "example.com"}, False),
        (PRIVATE, {"sub": STAFF}, {"sub": ADDRESS}, False),
        (PRIVATE, {"sub": STAFF}, {"sub": ADDRESS, "email": ADDRESS}, False),
        (PRIVATE, {"sub": STAFF}, VERIFIED | {"sub": "a b/c:d@example.com"}, False),
        (PRIVATE, {"sub": STAFF}, VERIFIED | {"sub": ADDRESS}, True),
        (PRIVATE, {"sub": "job@clients"}, {"sub": "job@clients"}, True),
        (PRIVATE, {"sub": "ldap|*"}, {"sub": f"ldap|{ADDRESS}"}, True),
        (PRIVATE, {"preferred_username": STAFF}, {"preferred_username": ADDRESS}, False),
        (PRIVATE, {"preferred_username": "one"}, {"preferred_username": "one"}, True),
        (GOOGLE, {"email": STAFF}, VERIFIED, False),
        (GOOGLE, {"email": ADDRESS}, VERIFIED, False),
        (GOOGLE, {"email": STAFF}, VERIFIED | {"hd": "other.example"}, False),
        (GOOGLE, {"email": STAFF}, VERIFIED | {"hd": "example.com"}, True),
        (GOOGLE, {"email": STAFF, "hd": "main.example"}, VERIFIED | {"hd": "main.example"}, True),
        (GOOGLE, {"email": "one@gmail.com"}, VERIFIED | {"email": "one@gmail.com"}, True),
        (GOOGLE, {"email": "*@shop.iam.gserviceaccount.com"}, VERIFIED | {"email": ROBOT}, True),
        (GITHUB, {"sub": "repo:a@1/b.js@2:*"}, {"sub": "repo:a@1/b.js@2:ref:refs/tags/v1.x"}, True),
        (GITHUB, {"sub": "repo:a/*:ref:*"}, {"sub": "repo:a/b:ref:refs/tags/app@1.2.3"}, True),
        (PRIVATE, {"sub": "*.example.com"}, {"sub": "one@1.2.example.com"}, False),
    ],
)
def test_which_addresses_count(url, wanted, claims, admitted):
    assert identity(url, wanted, claims).is_admitted is admitted


def test_an_issuer_whose_addresses_are_trusted_may_use_them_as_subjects():
    assert identity(PRIVATE, {"sub": STAFF}, {"sub": ADDRESS}, trustEmails=True).is_admitted
    denied = {"sub": ADDRESS, "email": ADDRESS, "email_verified": False}
    assert not identity(PRIVATE, {"sub": STAFF}, denied, trustEmails=True).is_admitted


@pytest.mark.parametrize(
    ("url", "wanted", "claims", "cause"),
    [
        (GOOGLE, {"email": STAFF}, VERIFIED, "`hd`"),
        (PRIVATE, {"groups": "ops"}, OVERAGE, "too many groups"),
        (PRIVATE, {"groups": "ops"}, {"hasgroups": True}, "too many groups"),
        (PRIVATE, {"groups": "ops"}, {}, "sent no claim `groups`"),
        (PRIVATE, {"groups": "ops"}, {"groups": ["/ops"]}, "full paths"),
        (GITHUB, {"sub": "repo:a/b:*"}, {"sub": "repo:a@1/b@2:pull_request"}, "`repository`"),
    ],
)
def test_a_refusal_gives_its_cause(url, wanted, claims, cause):
    with pytest.raises(Forbidden, match=cause):
        identity(url, wanted, claims).require_admission()


async def test_groups_that_were_left_out_explain_a_refused_account_too(trusting, api):
    async with trusting(rule({"sub": "job"}), rule({"groups": "ops"}, api.account)) as caller:
        assert "too many groups" in (await caller(api.account, **OVERAGE).refusal(ME))["message"]
