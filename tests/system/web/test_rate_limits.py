"""The dashboard at a server that asks it to slow down."""

import pytest
from playwright.async_api import expect

pytestmark = pytest.mark.slow


async def refuse_once(page, seconds):
    errors = [{"message": "Slow down.", "extensions": {"code": "LIMIT_EXCEEDED"}}]
    answer = {"status": 429, "headers": {"Retry-After": seconds}, "json": {"errors": errors}}
    await page.route("**/graphql", lambda route: route.fulfill(**answer), times=1)


async def test_a_short_wait_is_sat_out_and_a_long_one_is_explained(ui, browser):
    browser.expect_error("status of 429")
    await refuse_once(ui.page, "1")
    await ui.visit()
    await expect(ui.page.get_by_role("button", name="Sign out")).to_be_visible()

    await refuse_once(ui.page, "60")
    await ui.page.reload()
    await expect(ui.page.get_by_text("The server is limiting requests.")).to_be_visible()
