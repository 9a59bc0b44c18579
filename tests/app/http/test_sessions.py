import asyncio
from datetime import timedelta
from http.cookies import SimpleCookie

import pytest

from entities.access.accounts import secret_digest
from entities.access.session import NO_ACCOUNT, SESSIONS, SIGN_IN_LINKS
from entities.base import now
from services.access import sessions
from tests.support.api.in_process import client_of

ME = {"query": "{ infra_me { userName accountName role } }"}
COOKIE = "hotspot-session"
CREATE_TOKEN = "mutation ($t: TokenIn!) { infra_createToken(token: $t) { id secret } }"


@pytest.fixture(scope="module")
async def client(backend):
    async with client_of(backend) as it:
        yield it


@pytest.fixture
def http(client):
    """It keeps cookies, as a browser does."""
    client.cookies.clear()
    return client


async def sign_in(http, headers=None, **body):
    return await http.post("/auth/session", json=body, headers=headers)


async def ask_as(http, secret):
    return await http.post("/graphql", json=ME, headers={"Cookie": f"{COOKIE}={secret}"})


async def is_signed_in(http):
    return (await http.get("/auth/session")).json()["signedIn"]


def cookie_of(response):
    return SimpleCookie(response.headers["set-cookie"])[COOKIE]


async def expire(backend, kind, secret):
    where, past = {"digest": secret_digest(secret)}, now() - timedelta(seconds=1)
    assert await backend.store.records(kind, NO_ACCOUNT).set(where, {"expiresAt": past})


async def test_a_token_buys_a_cookie_that_scripts_cannot_read(http, api, backend):
    viewer = await api.with_role("viewer", "reader")
    assert not await is_signed_in(http)
    response = await sign_in(http, token=f" {viewer.token}\n")
    cookie = cookie_of(response)

    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "strict", "")
    assert (cookie["path"], int(cookie["max-age"])) == ("/", 12 * 3600)
    assert response.headers["cache-control"] == "no-store"
    assert await is_signed_in(http)
    me = (await http.post("/graphql", json=ME)).json()["data"]["infra_me"]
    assert me == {"userName": "reader", "accountName": api.account, "role": "viewer"}
    seen = f"{await backend.store.across_accounts(SESSIONS, {})} {response.text}"
    assert secret_digest(cookie.value) in seen
    assert cookie.value not in seen
    assert viewer.token not in f"{seen} {response.headers}"


@pytest.mark.parametrize(
    ("origin", "secure", "path"),
    [
        (None, True, "/fleet/"),
        ("https://ops.example.com", True, "/fleet/"),
        ("http://127.0.0.1", "", "/"),
    ],
)
async def test_the_cookie_fits_the_address_that_the_browser_used(
    backend, api, origin, secure, path
):
    async with client_of(backend, public_url="https://ops.example.com/fleet") as http:
        cookie = cookie_of(await sign_in(http, origin and {"Origin": origin}, token=api.token))
    assert (cookie["secure"], cookie["path"]) == (secure, path)


async def test_signing_out_or_in_again_ends_the_session_on_the_server(http, api):
    first = cookie_of(await sign_in(http, token=api.token)).value
    second = cookie_of(await sign_in(http, token=api.token)).value
    assert (await ask_as(http, first)).status_code == 401
    assert (await ask_as(http, second)).status_code == 200

    assert (await http.delete("/auth/session")).is_success
    assert COOKIE not in http.cookies
    assert "Sign in again" in (await ask_as(http, second)).text
    assert (await http.delete("/auth/session")).is_success


async def test_a_session_ends_when_its_token_is_revoked(http, api):
    token = await api.one(CREATE_TOKEN, t={"name": "brief", "role": "member"})
    await sign_in(http, token=token["secret"])
    assert await is_signed_in(http)
    await api.call("mutation ($id: ID!) { infra_revokeToken(id: $id) }", id=token["id"])
    assert not await is_signed_in(http)
    assert (await http.post("/graphql", json=ME)).status_code == 401


async def test_a_session_does_not_outlast_its_token_or_renew_itself(http, api):
    token = await api.one(CREATE_TOKEN, t={"name": "t", "role": "viewer", "expiresInSeconds": 900})
    cookie = cookie_of(await sign_in(http, token=token["secret"]))
    assert 0 < int(cookie["max-age"]) <= 900
    assert (await sign_in(http, token=cookie.value)).status_code == 401


async def test_an_expired_session_is_refused_and_later_swept_away(http, api, backend):
    secret = cookie_of(await sign_in(http, token=api.token)).value
    await expire(backend, SESSIONS, secret)
    assert not await is_signed_in(http)
    http.cookies.clear()
    await sign_in(http, token=api.token)
    assert not await backend.store.across_accounts(SESSIONS, {"digest": secret_digest(secret)})


async def test_one_session_too_many_ends_the_oldest(http, api, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SESSIONS", 3)
    opened = []
    for _ in range(4):
        opened.append(cookie_of(await sign_in(http, token=api.token)).value)
        http.cookies.clear()
    assert [(await ask_as(http, each)).status_code for each in opened] == [401, 200, 200, 200]


async def test_a_session_reaches_only_the_accounts_of_its_token(http, api, operator):
    chosen = {"Cookie": "kloudlite-account=default"}
    assert "kloudlite-account" not in str(
        (await sign_in(http, chosen, token=operator.token)).headers
    )
    as_operator = await http.post("/graphql", json=ME, headers={"X-Account": api.account})
    assert api.account in as_operator.text

    response = await sign_in(http, chosen, token=api.token)
    assert 'kloudlite-account=""' in response.headers["set-cookie"]
    as_admin = await http.post("/graphql", json=ME, headers={"X-Account": "default"})
    assert as_admin.status_code == 403


@pytest.mark.parametrize(
    "foreign",
    [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}],
)
async def test_another_sites_page_can_sign_neither_in_nor_out(http, api, foreign):
    assert (await sign_in(http, foreign, token=api.token)).status_code == 403
    assert not await is_signed_in(http)
    await sign_in(http, token=api.token)
    assert (await http.delete("/auth/session", headers=foreign)).status_code == 403
    assert await is_signed_in(http)


@pytest.mark.parametrize(
    ("body", "media_type", "status"),
    [
        ('{"token": "a-wrong-secret"}', "application/json", 401),
        ('{"token": ""}', "application/json", 401),
        ('{"code": "a-wrong-secret"}', "application/json", 401),
        ('{"token": "a-wrong-secret"}', "text/plain", 400),
        ('{"token": {"$ne": ""}}', "application/json", 400),
        ('{"token": "a", "code": "b"}', "application/json", 400),
        ("[", "application/json", 400),
        (" " * 200_000, "application/json", 413),
    ],
    ids=range(8),
)
async def test_a_bad_sign_in_is_explained_and_sets_nothing(http, body, media_type, status):
    response = await http.post("/auth/session", content=body, headers={"Content-Type": media_type})
    assert response.status_code == status
    assert response.json()["errors"][0]["message"]
    assert "a-wrong-secret" not in response.text
    assert "set-cookie" not in response.headers


async def test_a_link_signs_in_once_even_when_two_race_for_it(http, api, backend):
    code = await sessions.create_link(backend.store, api.token)
    assert code not in str(await backend.store.across_accounts(SIGN_IN_LINKS, {}))
    assert (await ask_as(http, code)).status_code == 401

    both = await asyncio.gather(sign_in(http, code=code), sign_in(http, code=code))
    won, lost = sorted(both, key=lambda each: each.status_code)
    assert api.account in (await ask_as(http, cookie_of(won).value)).text
    assert lost.status_code == 401
    assert "fleetgraph token link" in lost.text


async def test_an_expired_link_is_refused(http, api, backend):
    code = await sessions.create_link(backend.store, api.token)
    await expire(backend, SIGN_IN_LINKS, code)
    assert (await sign_in(http, code=code)).status_code == 401
