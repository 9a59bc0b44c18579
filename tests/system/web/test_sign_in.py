"""Signing in and GraphiQL, in a real browser against a real server and a real provider."""

import asyncio
import json
import os
import re
from urllib.parse import quote

import httpx
import pytest
from playwright.async_api import expect

from adapters.system.tasks import terminate
from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.components.browser import serious_axe_findings, sign_in
from tests.support.components.server import COMMAND, Server
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def provider():
    from oidc_provider_mock import run_server_in_thread

    with run_server_in_thread(require_client_registration=True, require_nonce=True) as running:

        @running.app.after_request
        def without_styles_from_the_internet(response):
            response.data = re.sub(
                rb"<link[^>]*>", b'<link rel="icon" href="data:,">', response.data
            )
            return response

        # Another site than the server's 127.0.0.1, so that the cookies' SameSite counts.
        yield f"http://localhost:{running.server_port}"


@pytest.fixture(scope="module")
async def site(bundle, provider, mongo_url, tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    issuers = directory / "issuers.json"
    env = {
        "FLEETGRAPH_OIDC_ISSUERS": str(issuers),
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/test_site_{free_port()}?"),
        "FLEETGRAPH_LOG_LEVEL": "debug",
    }
    server = Server(directory / "server", env)
    async with httpx.AsyncClient(base_url=provider, trust_env=False, timeout=60) as http:
        registration = {"redirect_uris": [f"{server.url}/auth/callback/sso"]}
        client = (await http.post("/oauth2/clients", json=registration)).json()
        await http.put("/users/u1", json={"preferred_username": "person-one", "groups": ["ops"]})
    issuer = {
        "url": provider,
        "audiences": client["client_id"],
        "rules": [{"claims": {"groups": "ops"}, "accounts": "default", "role": "member"}],
        "login": {
            "name": "Staff",
            "clientId": client["client_id"],
            "clientSecret": client["client_secret"],
        },
    }
    issuers.write_text(json.dumps({"issuers": [issuer]}))
    async with server:
        yield server


def sign_out_button(page):
    return page.get_by_role("button", name="Sign out")


def result(page):
    return page.get_by_role("region", name="Result Window")


def editor(page):
    return page.get_by_role("region", name="Operation Editor")


async def run(page, text_in_editor):
    await expect(editor(page)).to_contain_text(text_in_editor)
    await page.locator(".graphiql-execute-button").click()


async def test_the_first_starts_link_signs_in_once_and_a_command_prints_another(site, browser):
    (link,) = re.findall(rf"{site.url}/#code=\S+", site.output)
    first, second = await browser.new_page(), await browser.new_page()
    await first.goto(link)
    await expect(sign_out_button(first)).to_be_visible()
    assert "code=" not in first.url
    assert "hotspot-session" not in await first.evaluate("document.cookie")

    browser.expect_error("401.*/auth/session")
    await second.goto(link)
    await expect(second.get_by_text("has been used or has expired")).to_be_visible()
    fresh = (await site.cli("token", "link")).stdout.strip()
    await second.goto(fresh)
    await expect(sign_out_button(second)).to_be_visible()
    assert [site.output.count(each.partition("=")[2]) for each in (link, fresh)] == [1, 0]


async def test_a_person_signs_in_at_the_provider_and_graphiql_shares_the_session(site, page):
    await page.goto(site.url)
    await page.get_by_role("link", name="Staff").click()
    await page.locator("input[name=sub]").fill("u1")
    await page.keyboard.press("Enter")
    await expect(sign_out_button(page)).to_be_visible()

    graphiql = await page.context.new_page()
    await graphiql.goto(f"{site.url}/graphql")
    await expect(graphiql.get_by_text("Signed in as person-one, member of default")).to_be_visible()
    await sign_out_button(page).click()
    await expect(page.get_by_role("link", name="Staff")).to_be_visible()
    await graphiql.reload()
    await expect(graphiql.get_by_text("You are not signed in")).to_be_visible()


@pytest.mark.parametrize("over_ssh", [False, True])
async def test_the_command_line_signs_in_through_the_browser(site, page, tmp_path, over_ssh):
    own = {"FLEETGRAPH_DATA_DIR": str(tmp_path), "FLEETGRAPH_URL": site.url}
    # In place of a desktop's browser, which the test then plays.
    env = os.environ | own | {"BROWSER": f"sh -c 'echo $0 > {tmp_path}/opened' %s"}
    login = await asyncio.create_subprocess_exec(
        *(COMMAND, "login", "--sso", *(["--no-browser"] if over_ssh else [])),
        **dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE),
        env=env,
    )
    try:
        url = (await login.stderr.readline()).decode().split()[-1]
        if over_ssh:
            login.stdin.write(f"a slip\n{await last_address(url)}\n".encode())
        else:
            await eventually(lambda: (tmp_path / "opened").exists())
            await page.goto(url)
            await page.locator("input[name=sub]").fill("u1")
            await page.keyboard.press("Enter")
            await expect(page.get_by_text("go back to the terminal")).to_be_visible()
        assert await asyncio.wait_for(login.wait(), 120) == 0
    finally:
        await terminate(login, 10)

    assert b"as person-one, member in the account default, until" in await login.stdout.read()
    assert (await site.cli("whoami", "-o", "name", env=own)).stdout == "person-one\n"
    saved = json.loads((tmp_path / "logins.json").read_text())["servers"][site.url]["token"]
    if over_ssh:
        await site.cli("logout", env=own)
    else:
        assert "is cut off in every account" in (await site.cli("cut-off", "person-one")).stdout
        assert "#u1" in (await site.cli("cut-off")).stdout
        assert "may sign in again" in (await site.cli("cut-off", "person-one", "--lift")).stdout
    refusal = await Api(site.api.http, saved).refusal("{ infra_me { role } }")
    assert refusal["code"] == "UNAUTHENTICATED"


async def last_address(url):
    """Where a browser on another machine ends, unable to connect."""
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        form = (await http.get(url)).headers["location"]
        callback = (await http.post(form, data={"sub": "u1"})).headers["location"]
        return (await http.get(callback)).headers["location"]


async def test_graphiql_runs_a_starter_and_a_subscription(site, page):
    await sign_in(page, site.url, site.token)
    await page.goto(f"{site.url}/graphql")
    await run(page, "ListAndPage")
    await expect(result(page)).to_contain_text('"hasNextPage": false')

    # In one turn of the page's event loop, so before GraphiQL has parsed the new tab.
    await page.get_by_role("button", name="Subscribe").evaluate(
        "tab => { tab.click(); document.querySelector('.graphiql-execute-button').click() }"
    )
    await expect(result(page)).to_contain_text('"type": "RESYNC"')
    names = (f"watched-{number}" for number in range(1000))

    async def a_new_cluster_shows():
        await ops.create_cluster(site.api, next(names))
        return "watched-" in await result(page).inner_text()

    await eventually(a_new_cluster_shows, interval=0.5)

    await page.request.delete(f"{site.url}/auth/session")
    await expect(result(page)).to_contain_text("The session has ended")


@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_graphiql_has_no_serious_accessibility_finding(site, browser, scheme):
    page = await browser.new_page(color_scheme=scheme)
    await sign_in(page, site.url, site.token)
    await page.goto(f"{site.url}/graphql")
    await run(page, "ListAndPage")
    await expect(result(page)).to_contain_text("totalCount")
    for panel, content in [
        ("Documentation Explorer", "Root Types"),
        ("GraphiQL Explorer", "infra_wait"),
        ("History", "ListAndPage"),
    ]:
        await page.get_by_role("button", name=f"Show {panel}").click()
        await expect(page.locator(".graphiql-plugin")).to_contain_text(content)
        assert await serious_axe_findings(page) == []


async def test_a_linked_query_waits_to_be_run_and_a_token_in_its_headers_is_never_stored(
    site, page
):
    query = "mutation Linked($n: String!) { infra_createAccount(name: $n) { name } }"
    sent = []
    page.on("request", lambda request: sent.append(request.post_data or ""))
    variables = json.dumps({"n": "by-link"})
    await page.clock.install()
    await page.goto(f"{site.url}/graphql#query={quote(query)}&variables={quote(variables)}")
    await expect(page.get_by_text("You are not signed in")).to_be_visible()
    await expect(page.get_by_role("button", name="ListAndPage")).to_be_visible()
    await expect(editor(page)).to_contain_text("Linked")

    await page.get_by_role("button", name="Headers").click()
    headers = page.get_by_role("region", name="Headers").locator(".view-lines:visible")
    await headers.click()
    await expect(page.get_by_role("region", name="Headers").locator(".focused")).not_to_have_count(
        0
    )
    await page.keyboard.insert_text(json.dumps({"Authorization": f"Bearer {site.token}"}))
    await expect(headers).to_contain_text("Bearer")
    # The editor hands its text on after a pause, and the tab is stored after another.
    await page.clock.run_for(1000)
    assert not any("infra_createAccount" in body for body in sent)
    await run(page, "Linked")
    await expect(result(page)).to_contain_text('"name": "by-link"')
    assert sum("infra_createAccount" in body for body in sent) == 1

    await page.wait_for_function("() => sessionStorage['graphiql:queries']?.includes('Linked')")
    assert site.token not in await page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert "by-link" not in await page.evaluate("JSON.stringify(localStorage)")

    await page.goto(f"{site.url}/graphql#query={quote('query Second { __typename }')}")
    await expect(editor(page)).to_contain_text("Second")
    await expect(page.get_by_role("button", name="Linked")).to_be_visible()
