"""What the browser keeps, and forgets, as sessions come and go."""

import pytest
from playwright.async_api import expect

pytestmark = pytest.mark.slow


async def test_a_page_stays_in_its_account_through_a_dead_link_and_a_new_sign_in(
    ui, site, admin, browser
):
    page, account = ui.page, ui.page.get_by_role("combobox", name="Account")
    await ui.signed_in(site.token)
    await ui.visit()
    async with page.expect_event("load"):
        await account.select_option(admin.account)
    browser.expect_error("status of 401")
    await page.goto(f"{site.url}/ui/tokens#code=used")
    await ui.settle()
    assert await account.input_value() == admin.account

    await page.context.clear_cookies(name="hotspot-session")
    await page.reload()
    await page.get_by_label("Token").fill(site.token)
    await page.keyboard.press("Enter")
    assert await account.input_value() == admin.account


async def test_signing_out_forgets_what_graphiql_kept_in_the_tab(ui):
    await ui.visit()
    await ui.page.evaluate("sessionStorage.setItem('graphiql:variables', 'a-cloud-key')")
    await ui.press("Sign out")
    await expect(ui.page.get_by_label("Token")).to_be_visible()
    assert "a-cloud-key" not in await ui.kept_by_the_browser()


async def test_a_dead_link_shows_its_remedy_as_code(site, page, browser):
    browser.expect_error("status of 401")
    await page.goto(f"{site.url}/#code=used")
    await expect(page.get_by_role("status").locator("code")).to_have_text("fleetgraph token link")
