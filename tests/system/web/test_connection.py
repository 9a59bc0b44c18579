import re
import signal

import pytest
from playwright.async_api import expect

from tests.support.api.operations import create_cluster
from tests.support.components.server import Server
from tests.support.pki import Authority
from tests.system.web.dashboard import Dashboard

pytestmark = pytest.mark.slow


async def test_the_first_link_signs_in_once_and_the_page_outlasts_a_restart(tmp_path, browser):
    async with Server(tmp_path, authority=Authority("site")) as server:
        ui = Dashboard(await browser.new_page(ignore_https_errors=True), server.url)
        link = re.search(r"https://\S+#code=\S+", server.output)[0]
        await ui.page.goto(link)
        await ui.press("Attach cluster")
        assert "code" not in ui.page.url
        agent = {"Name": "edge", "Connection": "An agent in the cluster dials the server"}
        await ui.complete("Attach", agent)
        await ui.press("Agent setup")
        await expect(ui.dialog).to_contain_text("agent/manifest.json")
        await ui.inspect("form-agent")

        await ui.visit("clusters")
        browser.expect_error("ERR_CONNECTION_(REFUSED|RESET|CLOSED)")
        await server.stop(signal.SIGKILL)
        await expect(ui.page.get_by_text("Disconnected.")).to_be_visible()
        await ui.inspect("disconnected")
        await server.start()
        await create_cluster(server.api, "meanwhile")
        await expect(ui.row("Attached", "meanwhile")).to_be_visible()
        await expect(ui.page.get_by_text("Disconnected.")).to_have_count(0)

        await ui.press("Sign out")
        await expect(ui.page.get_by_label("Token")).to_be_visible()
        browser.expect_error("status of 401 .*/auth/session")
        await ui.page.goto(link)
        await expect(ui.page.get_by_role("status")).to_contain_text("link")
        # Or the server would wait for the browser's idle TLS connections.
        await ui.page.context.close()


async def test_an_operator_switches_accounts_and_the_choice_lasts(ui, site, admin):
    await create_cluster(admin, "theirs")
    await ui.signed_in(site.token)
    await ui.visit()
    async with ui.page.expect_event("load"):
        await ui.page.get_by_role("combobox", name="Account").select_option(admin.account)
    await ui.visit("clusters")
    await expect(ui.row("Attached", "theirs")).to_be_visible()
    await create_cluster(admin, "another")
    await expect(ui.row("Attached", "another")).to_be_visible()


async def test_a_wrong_address_says_what_to_do(ui):
    await ui.visit("clusters/missing")
    await expect(ui.page.get_by_role("alert")).to_contain_text("another account")
    await ui.inspect("not-found")
    await ui.visit("tokens?tokens.after=nonsense")
    await ui.press("Show all")
    await expect(ui.row("Tokens", "a-admin")).to_be_visible()


async def test_the_menu_the_theme_and_a_form_work_by_keyboard_on_a_phone(ui):
    page = ui.page
    await page.set_viewport_size({"width": 390, "height": 844})
    await ui.visit()
    for key in ("Tab", "Tab", "Enter"):
        await page.keyboard.press(key)
    await page.get_by_label("Theme").select_option("dark")
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")
    await ui.inspect("phone-menu")
    await page.get_by_role("link", name="Tokens").press("Enter")
    await expect(page.get_by_role("navigation", name="Sections")).to_be_hidden()
    await page.get_by_role("button", name="Create token").press("Enter")
    await expect(ui.field("Name")).to_be_focused()
    await ui.inspect("phone-form")
    await page.keyboard.type("typed\n")
    await expect(ui.dialog).to_contain_text("shown only once")
