from datetime import timedelta

import pytest

from entities.access.accounts import TOKENS
from entities.base import now
from tests.support.api import operations as ops
from tests.support.api.in_process import Api, client_of

CREATE = "mutation ($t: TokenIn!) { infra_createToken(token: $t) { id secret expiresAt } }"
REVOKE = "mutation ($id: ID!) { infra_revokeToken(id: $id) }"
LIST = "{ infra_listTokens(pagination: {}) { edges { node { id name isOperator } } } }"
ORIGINS = """{ infra_listTokens(pagination: {}) {
  edges { node { id createdByToken { id: recordId name cappedExpiry } } }
} }"""
ME = "{ infra_me { userId userName accountName role isOperator } }"
CREATE_ACCOUNT = "mutation ($n: String!) { infra_createAccount(name: $n) { name } }"


async def test_a_token_works_until_it_is_revoked(api):
    token = await api.one(CREATE, t={"name": "ci", "role": "member"})
    ci = Api(api.http, token["secret"])
    assert await ci.one(ME) == {
        "userId": "ci",
        "userName": "ci",
        "accountName": api.account,
        "role": "member",
        "isOperator": False,
    }

    assert await api.one(REVOKE, id=token["id"]) is True
    assert (await ci.refusal(ME))["code"] == "UNAUTHENTICATED"
    assert await api.one(REVOKE, id=token["id"]) is True


async def test_a_token_works_until_it_expires(api, backend):
    token = await api.one(CREATE, t={"name": "ci", "role": "viewer", "expiresInSeconds": 3600})
    records = backend.store.records(TOKENS, api.account)
    stored = await records.get({"_id": token["id"]})
    assert round((stored.expires_at - stored.creation_time).total_seconds()) == 3600
    assert await Api(api.http, token["secret"]).one(ME)

    await records.set({"_id": token["id"]}, {"expiresAt": now() - timedelta(seconds=1)})
    assert "expired" in (await Api(api.http, token["secret"]).refusal(ME))["message"]


async def test_tokens_of_one_name_are_one_subject(api):
    old, new = await api.with_role("member", "ci"), await api.with_role("member", "ci")
    assert old.token != new.token
    assert await old.one(ME) == await new.one(ME)


async def test_a_member_manages_no_tokens(api):
    member = await api.with_role("member")
    assert (await member.refusal(LIST))["code"] == "FORBIDDEN"
    assert (await member.refusal(REVOKE, id="any"))["code"] == "FORBIDDEN"
    assert (await member.refusal(CREATE, t={"name": "x", "role": "viewer"}))["code"] == "FORBIDDEN"


async def test_only_an_operator_reaches_other_accounts(api, operator):
    wanted = {"name": "x", "role": "admin", "accountName": "default"}
    assert (await api.refusal(CREATE, t=wanted))["code"] == "FORBIDDEN"
    assert (await api.refusal(CREATE_ACCOUNT, n="mine"))["code"] == "FORBIDDEN"
    assert await api.one("{ infra_listAccounts { name } }") == [{"name": api.account}]

    token = await operator.one(CREATE, t=wanted | {"accountName": api.account})
    assert (await Api(api.http, token["secret"]).one(ME))["accountName"] == api.account
    assert {"name": api.account} in await operator.one("{ infra_listAccounts { name } }")
    assert (await operator.refusal(CREATE_ACCOUNT, n=api.account))["code"] == "ALREADY_EXISTS"
    assert (await operator.refusal(CREATE, t=wanted | {"accountName": "no"}))["code"] == "NOT_FOUND"
    assert (await Api(api.http, operator.token, "no").refusal(ME))["code"] == "NOT_FOUND"


async def test_an_admin_cannot_see_revoke_or_pose_as_an_operator(operator):
    admin = await operator.with_role("admin", "operator")
    (real,) = [each for each in await operator.nodes(LIST) if each["isOperator"]]

    assert real not in await admin.nodes(LIST)
    assert (await admin.refusal(REVOKE, id=real["id"]))["code"] == "FORBIDDEN"
    assert (await admin.one(ME))["userId"] != (await operator.one(ME))["userId"]


@pytest.mark.parametrize("name", ["system", "operator:operator", "CI", ""])
async def test_a_bad_token_input_lists_every_violation(api, name):
    refusal = await api.refusal(CREATE, t={"name": name, "role": "admin", "expiresInSeconds": 0})
    assert refusal["paths"] == ["token.name", "token.expiresInSeconds"]


async def test_an_operator_revokes_a_token_of_any_account(api, operator):
    token = await operator.one(
        CREATE, t={"name": "x", "role": "viewer", "accountName": api.account}
    )
    await operator.call(REVOKE, id=token["id"])
    assert (await Api(api.http, token["secret"]).refusal(ME))["code"] == "UNAUTHENTICATED"


async def test_revoking_what_never_named_a_token_is_not_found_and_not_repeated(api, operator):
    token = await api.one(CREATE, t={"name": "nightly", "role": "member"})
    for caller in (api, operator):
        for wrong in ("nightly", token["secret"], "", "0" * 24):
            refusal = await caller.refusal(REVOKE, id=wrong)
            assert refusal["code"] == "NOT_FOUND"
            assert not wrong or wrong not in str(refusal)
    assert await Api(api.http, token["secret"]).one(ME)


async def test_another_accounts_token_is_not_found_whether_revoked_or_not(api, operator):
    token = await api.one(CREATE, t={"name": "ci", "role": "member"})
    stranger = await operator.new_account()
    assert (await stranger.refusal(REVOKE, id=token["id"]))["code"] == "NOT_FOUND"
    assert await Api(api.http, token["secret"]).one(ME)

    assert [await operator.one(REVOKE, id=token["id"]) for _ in range(2)] == [True, True]
    assert (await stranger.refusal(REVOKE, id=token["id"]))["code"] == "NOT_FOUND"


async def test_the_id_of_another_deleted_record_is_no_revoked_token(api):
    cluster = await api.one(
        """mutation { infra_createBYOKCluster(cluster: {
          displayName: "c", metadata: {name: "c"}, visibility: {mode: private}
        }) { id } }"""
    )
    await api.call(ops.DELETE_CLUSTER, name="c")
    assert (await api.refusal(REVOKE, id=cluster["id"]))["code"] == "NOT_FOUND"


@pytest.mark.parametrize("in_a_browser", [False, True])
async def test_a_token_does_not_outlast_the_one_that_made_it(api, backend, in_a_browser):
    week = 7 * 86400
    maker = await api.one(CREATE, t={"name": "brief", "role": "admin", "expiresInSeconds": week})
    credential = maker["secret"]
    if in_a_browser:
        async with client_of(backend) as browser:
            await browser.post("/auth/session", json={"token": credential})
            credential = browser.cookies["hotspot-session"]
    caller = Api(api.http, credential)

    endless, longer, shorter = [
        await caller.one(CREATE, t={"name": "x", "role": "admin", "expiresInSeconds": seconds})
        for seconds in (None, 2 * week, week // 2)
    ]
    grandchild = await Api(api.http, endless["secret"]).one(
        CREATE, t={"name": "y", "role": "admin"}
    )

    assert {each["expiresAt"] for each in (endless, longer, grandchild)} == {maker["expiresAt"]}
    assert shorter["expiresAt"] < maker["expiresAt"]
    origins = {each["id"]: each["createdByToken"] for each in await api.nodes(ORIGINS)}
    by_maker = {"id": maker["id"], "name": "brief"}
    assert origins[endless["id"]] == origins[longer["id"]] == by_maker | {"cappedExpiry": True}
    assert origins[shorter["id"]] == by_maker | {"cappedExpiry": False}
    assert origins[grandchild["id"]]["id"] == endless["id"]
    assert await caller.one("{ infra_me { tokenId tokenExpiresAt } }") == {
        "tokenId": maker["id"],
        "tokenExpiresAt": maker["expiresAt"],
    }


async def test_a_token_outlives_the_revocation_of_the_one_that_made_it(api):
    old = await api.one(CREATE, t={"name": "ci", "role": "admin"})
    new = await Api(api.http, old["secret"]).one(CREATE, t={"name": "ci", "role": "admin"})
    rotated = Api(api.http, new["secret"])
    await rotated.call(REVOKE, id=old["id"])

    assert new["expiresAt"] is None
    origin = {"id": old["id"], "name": "ci", "cappedExpiry": False}
    assert {"id": new["id"], "createdByToken": origin} in await rotated.nodes(ORIGINS)
