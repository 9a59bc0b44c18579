import time

import pytest

from adapters.oidc import Issuers
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.components.oidc import bare_issuer

ME = "{ infra_me { accountName } }"
CUT_OFF = """mutation ($who: String!) {
  infra_cutOffSubject(subject: $who) { cutOff { subject everyAccount } tokenIds deviceNames }
}"""
LIFT = "mutation ($who: String!) { infra_liftCutOff(subject: $who) }"
LIST = "{ infra_listCutOffs { subject } }"
CREATE_TOKEN = 'mutation { infra_createToken(token: {name: "ci", role: member}) { id } }'
EVENTS = "{ infra_listEvents { edges { node { kind action } } } }"


class Team:
    """An issuer whose people are admins of two accounts."""

    def __init__(self, http, issuer, admin, elsewhere, operator):
        self.http, self.issuer, self.elsewhere = http, issuer, elsewhere
        self.admin = Api(http, admin.token, admin.account)
        self.operator = Api(http, operator.token, admin.account)

    def person(self, sub="u1", account=None, age=5, **claims):
        usual = {"preferred_username": "leaver", "iat": int(time.time()) - age}
        token = self.issuer.token(sub=sub, **usual | claims)
        return Api(self.http, token, account or self.admin.account)

    def subject(self, sub="u1"):
        return f"oidc:{self.issuer.url}#{sub}"

    async def session_of(self, person):
        response = await self.http.post("/auth/session", json={"token": person.token})
        self.http.cookies.clear()
        return Api(self.http, response.cookies.get("hotspot-session"), person.account)


@pytest.fixture
async def team(backend, operator, api):
    other = await operator.new_account()
    rules = [
        {"everyone": True, "accounts": [api.account, other.account], "role": "admin"},
        {"claims": {"groups": "platform"}, "operator": True},
    ]
    with bare_issuer() as issuer:
        trusting = with_issuers(backend, Issuers([issuer.trusted(rules=rules)]))
        async with client_of(trusting) as http:
            yield Team(http, issuer, await api.with_role("admin"), other.account, operator)


async def test_an_admin_cuts_off_jwts_and_sessions_in_its_own_account(team):
    person = team.person()
    session, made = await team.session_of(person), await person.one(CREATE_TOKEN)

    result = await team.admin.one(CUT_OFF, who="leaver")

    assert result == {
        "cutOff": {"subject": team.subject(), "everyAccount": False},
        "tokenIds": [made["id"]],
        "deviceNames": [],
    }
    assert await team.admin.one(CUT_OFF, who=team.subject()) == result
    for credential in (person, session, team.person(age=0)):
        assert "cut off 'leaver'" in (await credential.refusal(ME))["message"]
    assert await team.person(account=team.elsewhere).one(ME) == {"accountName": team.elsewhere}
    assert await team.person("u2").one(LIST) == [{"subject": team.subject()}]


async def test_only_an_operators_cut_off_reaches_every_account_and_operators(team):
    person = team.person(groups=["platform"], account=team.elsewhere)
    await team.admin.one(CUT_OFF, who=team.subject())
    assert await team.person(groups=["platform"]).one(ME)

    assert (await team.operator.one(CUT_OFF, who=team.subject()))["cutOff"]["everyAccount"]
    await team.admin.one(LIFT, who=team.subject())

    assert (await person.refusal(ME))["code"] == "UNAUTHENTICATED"
    assert (await team.session_of(person)).token is None
    assert await team.admin.one(LIST) == []
    assert (await team.admin.refusal(LIFT, who=team.subject()))["code"] == "NOT_FOUND"


async def test_lifting_admits_new_sign_ins_but_not_the_old_ones(team):
    old = team.person()
    session = await team.session_of(old)
    await team.admin.one(CUT_OFF, who="leaver")

    assert await team.admin.one(LIFT, who="leaver")

    for credential in (old, session):
        assert "Sign in again" in (await credential.refusal(ME))["message"]
    assert await team.person(age=0).one(LIST) == []
    await team.admin.one(CUT_OFF, who="leaver")
    assert (await team.person(age=0).refusal(ME))["code"] == "FORBIDDEN"


async def test_a_doubtful_name_cuts_off_nobody(team):
    await team.person("u1").one(CREATE_TOKEN)
    await team.session_of(team.person("u2"))

    twice = await team.admin.refusal(CUT_OFF, who="leaver")
    codes = [
        (await team.admin.refusal(CUT_OFF, who=who))["code"]
        for who in ("laever", "ci", "oidc:https://sso.example.com#u1", f"oidc:{team.issuer.url}")
    ]

    assert team.subject("u1") in twice["message"]
    assert team.subject("u2") in twice["message"]
    assert codes == ["NOT_FOUND", "NOT_FOUND", "BAD_INPUT", "BAD_INPUT"]
    assert (await team.person().refusal(CUT_OFF, who=team.subject()))["code"] == "BAD_INPUT"
    assert await team.admin.one(LIST) == []


async def test_cut_offs_and_their_events_are_for_admins(team, api):
    member = await api.with_role("member")
    await team.admin.one(CUT_OFF, who=team.subject())
    await team.admin.one(LIFT, who=team.subject())

    async def actions(reader):
        events = [each["node"] for each in (await reader.one(EVENTS))["edges"]]
        return sorted(each["action"] for each in events if each["kind"] == "CutOff")

    assert (await actions(team.admin), await actions(member)) == (["create", "delete"], [])
    for operation in (CUT_OFF, LIFT, LIST):
        assert (await member.refusal(operation, who=team.subject()))["code"] == "FORBIDDEN"
