import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from app.settings.identity import IdentitySettings
from tests.support.api import operations as ops
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.components.canned_http import Answer
from tests.support.components.oidc import AUDIENCE, DISCOVERY, bare_issuer, sign_in
from tests.support.components.server import Server
from tests.support.waiting import eventually

ME = """{ infra_me {
  userId userName userEmail accountName role isOperator accounts { name role }
} }"""
CREATE_TOKEN = "mutation ($t: TokenIn!) { infra_createToken(token: $t) { accountName } }"


def write_issuers(directory, rules_by_url):
    issuers = [{"url": u, "audiences": AUDIENCE, "rules": r} for u, r in rules_by_url.items()]
    (path := directory / "issuers.json").write_text(json.dumps({"issuers": issuers}))
    return path


def rule(group, accounts, role):
    return {"claims": {"groups": group}, "accounts": accounts, "role": role}


@pytest.fixture
def trusting(backend, tmp_path):
    @asynccontextmanager
    async def trusting(rules_by_url):
        issuers = IdentitySettings(oidc_issuers=write_issuers(tmp_path, rules_by_url)).issuers()
        async with client_of(with_issuers(backend, issuers)) as http:
            yield http

    return trusting


@pytest.fixture
def issuer():
    with bare_issuer() as it:
        yield it


@pytest.mark.slow
async def test_a_person_signs_in_to_a_server_through_a_real_provider(tmp_path, mongo_url):
    from oidc_provider_mock import run_server_in_thread

    with run_server_in_thread() as provider:
        url = f"http://localhost:{provider.server_port}"
        env = {
            "FLEETGRAPH_OIDC_ISSUERS": str(
                write_issuers(tmp_path, {url: [rule("ops", "default", "member")]})
            ),
            "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", "/test_sign_in?"),
        }
        async with Server(tmp_path / "server", env) as server:
            address = {"email": "one@example.com", "email_verified": True}
            token = await sign_in(url, "u1", **address, groups=["sales", "ops"])
            person = Api(server.api.http, token)
            stranger = Api(server.api.http, await sign_in(url, "u2", groups=["sales"]))

            await ops.create_cluster(person, "mine")
            cluster = await server.api.one("""{ infra_getBYOKCluster(name: "mine") {
              createdBy { userId userName userEmail }
            } }""")

            assert cluster["createdBy"] == {
                "userId": f"oidc:{url}#u1",
                "userName": "one@example.com",
                "userEmail": "one@example.com",
            }
            assert (await stranger.refusal(ME))["code"] == "FORBIDDEN"
            assert token not in server.output


async def test_rules_give_the_highest_role_in_each_account(operator, api, issuer, trusting):
    first, second = api.account, (await operator.new_account()).account
    rules = [
        rule("dev", ["not-made-yet", first, second], "viewer"),
        rule("dev", second, "admin"),
        rule("dev", second, "member"),
        rule("other", "default", "admin"),
    ]
    async with trusting({issuer.url: rules}) as http:
        token = issuer.token(groups=["dev"], preferred_username="one")
        anywhere, chosen = Api(http, token), Api(http, token, second)

        me = await anywhere.one(ME)
        assert (me["userName"], me["accountName"], me["role"]) == ("one", first, "viewer")
        assert {a["name"]: a["role"] for a in me["accounts"]} == {first: "viewer", second: "admin"}
        assert len(await anywhere.one("{ infra_listAccounts { name } }")) == 2
        assert (await chosen.one(ME))["accounts"] == me["accounts"]
        wanted = {"name": "ci", "role": "admin"}
        assert await chosen.one(CREATE_TOKEN, t=wanted) == {"accountName": second}
        for caller, account in ((anywhere, first), (chosen, first), (chosen, "default")):
            refusal = await caller.refusal(CREATE_TOKEN, t=wanted | {"accountName": account})
            assert refusal["code"] == "FORBIDDEN"
        assert (await Api(http, token, "default").post(ME)).status_code == 403
        assert (await Api(http, token, "not-made-yet").refusal(ME))["code"] == "NOT_FOUND"


async def test_a_rule_can_make_an_operator(api, issuer, trusting):
    async with trusting({issuer.url: [{"claims": {"groups": "root"}, "operator": True}]}) as http:
        token = issuer.token(groups="root")
        me = await Api(http, token).one(ME)
        assert (me["accountName"], me["isOperator"]) == ("default", True)
        assert {"name": api.account, "role": "admin"} in me["accounts"]
        assert (await Api(http, token, api.account).one(ME))["role"] == "admin"


async def test_one_name_is_a_different_subject_at_each_issuer_and_as_a_token(api, issuer, trusting):
    rules = [rule("dev", api.account, "viewer")]
    with bare_issuer() as other:
        async with trusting({issuer.url: rules, other.url: rules}) as http:
            tokens = [each.token(sub="a-admin", groups="dev") for each in (issuer, other)]
            found = [await Api(http, each).one(ME) for each in (*tokens, api.token)]
            assert len({each["userId"] for each in found}) == 3
            assert found[2]["accounts"] == [{"name": api.account, "role": "admin"}]
            mixed_up = issuer.token(other.keys[0], groups="dev")
            assert (await Api(http, mixed_up).post(ME)).status_code == 401


async def test_an_issuer_that_is_not_configured_is_never_contacted(api, issuer):
    refusal = await Api(api.http, issuer.token()).refusal(ME)
    assert refusal["code"] == "UNAUTHENTICATED"
    assert "FLEETGRAPH_OIDC_ISSUERS" in refusal["message"]
    assert issuer.requests == []


async def test_a_dead_issuer_delays_only_its_own_callers(api, issuer, trusting):
    rules = [rule("dev", api.account, "viewer")]
    with bare_issuer() as dead:
        dead.is_awake.clear()
        dead.answers[DISCOVERY] = Answer(502)
        async with trusting({issuer.url: rules, dead.url: rules}) as http:
            stuck = asyncio.ensure_future(Api(http, dead.token(groups="dev")).refusal(ME))
            await eventually(lambda: dead.requests, interval=0.01)

            for token in (api.token, issuer.token(groups="dev")):
                assert (await Api(http, token).one(ME))["accountName"] == api.account
            dead.is_awake.set()

            refusal = await stuck
            assert (refusal["code"], refusal["retryable"]) == ("UNAVAILABLE", True)
