import json

from tests.support.api.in_process import Api

CREATE = "mutation ($t: TokenIn!) { infra_createToken(token: $t) { id secret expiresAt } }"


async def issue(api, name, **more):
    return await api.one(CREATE, t={"name": name, "role": "admin"} | more)


async def works(api, token):
    return (await Api(api.http, token["secret"]).post("{ infra_me { role } }")).status_code == 200


async def test_token_list_shows_each_token_and_the_one_that_made_it(cli, api):
    brief = await issue(api, "brief", expiresInSeconds=3 * 86400 + 3600)
    child = await issue(Api(api.http, brief["secret"]), "child")

    table, as_json = await cli("token", "list"), await cli("token", "list", "-o", "json")

    assert table.rows[0] == ["ID", "NAME", "ROLE", "EXPIRES", "CREATED-BY", "WITH-TOKEN", "AGE"]
    assert [row[1] for row in table.rows[1:]] == ["a-admin", "brief", "child"]
    assert table.rows[1][3] == "never"
    assert table.rows[3][:6] == [child["id"], "child", "admin", "3d,capped", "brief", brief["id"]]
    assert json.loads(as_json.out)[2]["createdByToken"]["recordId"] == brief["id"]
    assert "fg_" not in table.out + as_json.out


async def test_token_revoke_takes_an_id_or_a_name(cli, api):
    one, two = await issue(api, "one"), await issue(api, "two")

    for token, argument in ((one, one["id"]), (two, "two"), (two, two["id"])):
        ending = await cli("token", "revoke", argument)
        assert (ending.code, ending.out) == (0, f"token {token['id']} revoked\n")
        assert not await works(api, token)


async def test_a_name_of_several_tokens_revokes_none_unless_all_are_meant(cli, api):
    """The command's own token is among them, and is the oldest."""
    other = await issue(api, "a-admin")

    refused = await cli("token", "revoke", "a-admin")
    assert (refused.code, other["id"] in refused.err, "--all" in refused.err) == (1, True, True)
    assert await works(api, other)

    done = await cli("token", "revoke", "a-admin", "--all")
    assert (done.code, len(done.lines)) == (0, 2)
    assert not await works(api, other)
    assert not await works(api, {"secret": api.token})


async def test_an_id_is_not_mistaken_for_a_token_that_is_named_like_it(cli, api):
    meant = await issue(api, "meant")
    namesake = await issue(api, meant["id"])
    await cli("token", "revoke", meant["id"])
    assert (await works(api, meant), await works(api, namesake)) == (False, True)


async def test_revoking_no_token_fails_without_repeating_the_argument(cli, api):
    token = await issue(api, "ci")
    for arguments, code in (([token["secret"]], 1), ([""], 2), (["ci", token["secret"]], 2)):
        ending = await cli("token", "revoke", *arguments)
        assert (ending.code, ending.out) == (code, "")
        assert token["secret"] not in ending.err
    assert await works(api, token)


async def test_whoami_names_the_caller_and_its_token(cli, api, server_url, monkeypatch):
    token = await issue(api, "reader", role="viewer", expiresInSeconds=600)
    monkeypatch.setenv("FLEETGRAPH_TOKEN", token["secret"])

    shown = dict((await cli("whoami")).rows)
    me = json.loads((await cli("whoami", "-o", "json")).out)

    assert (shown["Server:"], shown["Account:"]) == (server_url, api.account)
    assert (shown["Name:"], shown["Role:"], shown["Token:"]) == ("reader", "viewer", token["id"])
    assert shown["Expires:"] == me["tokenExpiresAt"] == token["expiresAt"]
    assert (await cli("token", "list")).code == 1
    await cli("token", "revoke", token["id"])
    assert await works(api, token)
