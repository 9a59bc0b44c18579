"""The code flow, against an issuer whose every answer a test chooses."""

import base64
import hashlib
import re
import time
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
import yaml

from adapters.oidc import Issuers
from tests.support.api.in_process import client_of, with_issuers
from tests.support.components.canned_http import Answer, serving
from tests.support.components.oidc import AUDIENCE, DISCOVERY, BareIssuer

ME = {"query": "{ infra_me { userName role } }"}
LOGIN = {"name": "Staff", "clientId": AUDIENCE, "clientSecret": "s3cret/+"}


class LoginIssuer(BareIssuer):
    def __init__(self):
        super().__init__()
        self.discovered, self.exchanges, self.userinfo_requests = {}, [], []

    def respond(self, request):
        if request.target == "/userinfo":
            self.userinfo_requests.append(request.headers["Authorization"])
        answer = super().respond(request) if request.target != "/token" else self.answers["/token"]
        if request.target == "/token":
            self.exchanges.append((dict(parse_qsl(request.body.decode())), request.headers))
        if request.target == DISCOVERY:
            own = {f"{n}_endpoint": f"{self.url}/{n}" for n in ("authorization", "token")}
            return Answer(200, answer.body | own | self.discovered)
        return answer


@pytest.fixture
def issuer():
    it = LoginIssuer()
    with serving(it.respond) as it.url:
        yield it


@pytest.fixture
def site(backend, issuer):
    @asynccontextmanager
    async def site(
        group="ops", role="member", login=LOGIN, account="default", by="groups", **settings
    ):
        rule = {"claims": {by: group}, "accounts": account, "role": role}
        trusted = issuer.trusted(rules=[rule], login=login, audiences=[AUDIENCE, "ci"])
        async with client_of(with_issuers(backend, Issuers([trusted])), **settings) as http:
            yield http

    return site


async def begin(http, **query):
    response = await http.get("/auth/login/sso", params=query)
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


async def finish(http, issuer, asked, answer=None, **claims):
    """Where the browser is sent."""
    usual = {"nonce": asked["nonce"], "groups": ["ops"], "preferred_username": "one"}
    tokens = {"id_token": issuer.token(**usual | claims), "access_token": "the-access-token"}
    issuer.answers.setdefault("/token", Answer(200, tokens))
    query = {"code": "the-code", "state": asked["state"]} | (answer or {})
    response = await http.get("/auth/callback/sso", params=query)
    return unquote(str(response.next_request.url).removeprefix("http://127.0.0.1"))


async def test_a_login_uses_pkce_and_the_clients_secret_and_opens_a_session(site, issuer):
    async with site() as http:
        listed = (await http.get("/auth/providers")).json()
        asked = await begin(http, next="/ui/clusters/prod?tab=pods")
        assert await finish(http, issuer, asked) == "/ui/clusters/prod?tab=pods"
        me = (await http.post("/graphql", json=ME)).json()["data"]["infra_me"]
        assert list(http.cookies) == ["hotspot-session"]

    assert listed == [{"name": "Staff", "loginUrl": "http://127.0.0.1/auth/login/sso"}]
    assert me == {"userName": "one", "role": "member"}
    ((form, headers),) = issuer.exchanges
    proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
    assert (asked["code_challenge"], asked["code_challenge_method"]) == (
        proof.decode()[:-1],
        "S256",
    )
    assert form["redirect_uri"] == asked["redirect_uri"] == "http://127.0.0.1/auth/callback/sso"
    assert (form["code"], asked["scope"]) == ("the-code", "openid email profile")
    assert base64.b64decode(headers["Authorization"].split()[1]) == b"fleetgraph:s3cret%2F%2B"


@pytest.mark.parametrize("secret", [None, "s3cret"])
async def test_a_client_without_basic_authentication_names_itself_in_the_form(site, issuer, secret):
    issuer.discovered = {"token_endpoint_auth_methods_supported": ["client_secret_post", "none"]}
    async with site(login=LOGIN | {"clientSecret": secret}) as http:
        assert await finish(http, issuer, await begin(http)) == "/"
    ((form, headers),) = issuer.exchanges
    assert (form["client_id"], form.get("client_secret")) == (AUDIENCE, secret)
    assert "Authorization" not in headers


async def test_the_public_address_makes_the_redirect_uri(site):
    async with site(public_url="https://ops.example.com/fleet/") as http:
        asked = await begin(http)
    assert asked["redirect_uri"] == "https://ops.example.com/fleet/auth/callback/sso"


async def test_a_login_returns_only_to_our_own_pages(site, issuer):
    foreign = (
        "https://a.example",
        "//a.example",
        "/\\a.example",
        "/ui/../..",
        "/ui/%2e%2e/x",
        "/ui\n",
    )
    async with site() as http:
        for target in foreign:
            issuer.answers.clear()
            assert await finish(http, issuer, await begin(http, next=target)) == "/"


async def test_an_answer_that_does_not_fit_the_attempt_opens_no_session(site, issuer):
    cases = [
        ({"state": "änother"}, {}, "not started in this browser"),
        ({"iss": "https://another.example"}, {}, "not started in this browser"),
        ({"code": "", "error": "access_denied"}, {}, "Staff did not sign you in (access_denied)"),
        ({"code": "", "error": "Call this number"}, {}, "(no ID token)"),
        ({}, {"nonce": "another"}, "for another sign-in"),
        ({}, {"nonce": None}, "for another sign-in"),
        ({}, {"aud": "ci"}, "for another sign-in"),
        ({}, {"aud": [AUDIENCE, "ci"], "azp": "ci"}, "for another sign-in"),
        ({}, {"exp": 1}, "expired"),
        ({}, {"groups": ["sales"]}, "no sign-in rule matches"),
    ]
    async with site() as http:
        for answer, claims, message in cases:
            issuer.answers.clear()
            back = await finish(http, issuer, await begin(http), answer, **claims)
            assert back.startswith("/#error=")
            assert message in back
            assert "hotspot-session" not in http.cookies


async def test_a_login_ends_only_in_the_browser_that_began_it_and_in_time(site, issuer, timing):
    async with site() as http:
        asked = await begin(http)
        http.cookies.clear()
        assert "not started in this browser" in await finish(http, issuer, asked)
        http.cookies.set("fleetgraph-login", "not.sealed")
        assert "not started in this browser" in await finish(http, issuer, asked)
        http.cookies.clear()
        timing(login_lifetime=0)
        assert "took over" in await finish(http, issuer, await begin(http))
    assert issuer.exchanges == []


async def test_an_issuers_trouble_is_explained(site, issuer):
    async with site() as http:
        for answer, message in [
            (Answer(401, {"error": "invalid_client"}), "check its `clientId`"),
            (Answer(502, "down"), "status 502"),
        ]:
            issuer.answers["/token"] = answer
            assert message in await finish(http, issuer, await begin(http))
        assert "no%20such%20way" in (await http.get("/auth/login/other")).headers["location"]
    issuer.discovered = {"authorization_endpoint": "javascript://127.0.0.1/"}
    async with site() as http:
        assert "authorization_endpoint" in (await http.get("/auth/login/sso")).headers["location"]


async def test_a_session_follows_the_rules_and_ends_when_none_admits_it(site, issuer):
    async with site() as http:
        await finish(http, issuer, await begin(http))
        cookie = {"Cookie": f"hotspot-session={http.cookies['hotspot-session']}"}
    async with site(role="viewer") as demoted:
        assert "viewer" in (await demoted.post("/graphql", json=ME, headers=cookie)).text
    for group in ("admins", "ops"):
        async with site(group) as http:
            assert (await http.post("/graphql", json=ME, headers=cookie)).status_code == 401


async def test_a_pasted_jwt_opens_a_session_that_ends_with_it(site, issuer):
    token = issuer.token(groups="ops", exp=int(time.time()) + 900)
    async with site() as http:
        response = await http.post("/auth/session", json={"token": token})
        assert "member" in (await http.post("/graphql", json=ME)).text
    assert 0 < int(response.headers["set-cookie"].split("Max-Age=")[1].split(";")[0]) <= 900


async def test_a_login_to_an_account_that_does_not_exist_yet_says_so(site, issuer):
    async with site(account="unborn") as http:
        page = await finish(http, issuer, await begin(http))
        assert page.startswith("/#error=There is no account 'unborn'")
        assert "hotspot-session" not in http.cookies
        pasted = await http.post("/auth/session", json={"token": issuer.token(groups="ops")})
        assert (pasted.status_code, "unborn" in pasted.text) == (404, True)


async def test_a_login_ends_the_session_that_it_replaces(site, issuer):
    async with site() as http:
        await finish(http, issuer, await begin(http))
        earlier, asked = http.cookies["hotspot-session"], await begin(http)
        # A browser keeps a strict cookie to itself on its way back from another site.
        del http.cookies["hotspot-session"], issuer.answers["/token"]
        await finish(http, issuer, asked)
        replaced = await http.post(
            "/graphql", json=ME, headers={"Authorization": f"Bearer {earlier}"}
        )
        assert replaced.status_code == 401
        assert (await http.post("/graphql", json=ME)).status_code == 200


def offer_userinfo(issuer, claims, status=200):
    issuer.discovered = {"userinfo_endpoint": f"{issuer.url}/userinfo"}
    issuer.answers = {"/userinfo": Answer(status, {"sub": "job"} | claims)}


async def test_groups_that_are_only_in_userinfo_are_read(site, issuer):
    offer_userinfo(issuer, {"groups": ["ops"], "iss": "https://another.example"})
    async with site() as http:
        assert await finish(http, issuer, await begin(http), groups=None) == "/"
        assert "member" in (await http.post("/graphql", json=ME)).text
    assert issuer.userinfo_requests == ["Bearer the-access-token"]


async def test_userinfo_is_not_asked_for_what_the_id_token_says(site, issuer):
    offer_userinfo(issuer, {"groups": ["ops"]})
    async with site() as http:
        assert "no sign-in rule" in await finish(http, issuer, await begin(http), groups=["sales"])
    assert issuer.userinfo_requests == []


async def test_userinfo_that_fails_or_is_somebody_elses_is_the_cause(site, issuer):
    async with site() as http:
        for claims, status, cause in [({"sub": "x"}, 200, "another `sub`"), ({}, 502, "502")]:
            offer_userinfo(issuer, {"groups": ["ops"]} | claims, status)
            assert cause in await finish(http, issuer, await begin(http), groups=None)
            assert "hotspot-session" not in http.cookies


async def test_a_failure_of_userinfo_keeps_out_nobody_whom_the_id_token_admits(backend, issuer):
    offer_userinfo(issuer, {}, 502)
    rules = [{"claims": {name: "ops"}, "operator": True} for name in ("groups", "teams")]
    issuers = Issuers([issuer.trusted(rules=rules, login=LOGIN)])
    async with client_of(with_issuers(backend, issuers)) as http:
        assert await finish(http, issuer, await begin(http)) == "/"
    assert len(issuer.userinfo_requests) == 1


async def test_a_proof_in_userinfo_counts_only_for_its_own_address(site, issuer):
    ours, other = {"email": "one@example.com"}, {"email": "one@other.example"}
    proof = {"email_verified": True}
    async with site("*@example.com", by="email") as http:
        for in_token, in_userinfo, admitted in [
            (ours, ours | proof, True),
            ({}, ours | proof, True),
            (ours, other | proof, False),
            (proof, ours, False),
            (ours | {"email_verified": False}, ours | proof, False),
        ]:
            offer_userinfo(issuer, in_userinfo)
            assert (await finish(http, issuer, await begin(http), **in_token) == "/") is admitted


async def test_the_manuals_login_asks_only_for_scopes_that_every_keycloak_has(site, issuer):
    manual = (Path(__file__).parents[3] / "docs/operating/sign-in.md").read_text()
    (example,) = re.findall(r"^    login:\n((?:      .*\n)+)", manual, re.MULTILINE)
    async with site(login=yaml.safe_load(example)) as http:
        asked = await begin(http)
        assert asked["scope"] == "openid email profile"
        refused = await finish(http, issuer, asked, {"code": "", "error": "invalid_scope"})
    assert "`scopes`" in refused


VERIFIER = "only-the-command-knows-this"
CHALLENGE = hashlib.sha256(VERIFIER.encode()).hexdigest()


async def answer_for_terminal(http, issuer, **claims):
    asked = await begin(http, port=45678, challenge=CHALLENGE)
    address, _, answer = (await finish(http, issuer, asked, **claims)).partition("?")
    assert address == f":45678/{CHALLENGE}"
    return dict(parse_qsl(answer))


async def test_a_terminals_code_works_once_and_only_with_its_verifier(site, issuer):
    async with site() as http:
        code = (await answer_for_terminal(http, issuer))["code"]
        assert not http.cookies

        guessed = await http.post("/auth/token", json={"code": code, "verifier": CHALLENGE})
        as_link = await http.post("/auth/session", json={"code": f"{code} {CHALLENGE}"})
        first, second = [
            await http.post("/auth/token", json={"code": code, "verifier": VERIFIER})
            for _ in range(2)
        ]
        bearer = {"Authorization": f"Bearer {first.json()['token']}"}
        me = (await http.post("/graphql", json=ME, headers=bearer)).json()["data"]["infra_me"]

    assert [each.status_code for each in (guessed, as_link, first, second)] == [401, 401, 200, 401]
    assert me == {"userName": "one", "role": "member"}


async def test_a_terminal_is_told_why_its_sign_in_was_refused(site, issuer):
    async with site() as http:
        answer = await answer_for_terminal(http, issuer, groups=["sales"])
    assert list(answer) == ["error"]
    assert "no sign-in rule matches" in answer["error"]


@pytest.mark.parametrize(
    "query",
    [
        {"port": "80", "challenge": CHALLENGE},
        {"port": "1234@example.com", "challenge": CHALLENGE},
        {"port": "1234", "challenge": "../elsewhere"},
        {"challenge": CHALLENGE},
    ],
)
async def test_a_terminals_address_is_always_a_loopback_port(site, query):
    async with site() as http:
        response = await http.get("/auth/login/sso", params=query)
    assert response.headers["location"].startswith("../../#error=")
