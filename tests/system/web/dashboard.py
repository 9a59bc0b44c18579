"""Works the dashboard as a person does: by labels and roles."""

import os
import re
from pathlib import Path

from playwright.async_api import expect

from tests.support.components.browser import serious_axe_findings, sign_in

_SCROLLS_SIDEWAYS = "() => document.documentElement.scrollWidth > innerWidth"
_MOVE = "url => { history.pushState(null, '', url); dispatchEvent(new Event('popstate')) }"
_KEPT_BY_THE_BROWSER = """() => JSON.stringify(
    [location.href, history.state, document.cookie, {...localStorage}, {...sessionStorage}]
)"""


class Dashboard:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.dialog = page.get_by_role("dialog")
        self.header = page.locator(".page-header")

    async def signed_in(self, token):
        await sign_in(self.page, self.url, token)
        return self

    async def visit(self, path=""):
        await self.page.goto(self._address(path))
        await self.settle()

    async def move_to(self, path):
        """As the Forward button does, which is quicker than loading the page."""
        await self.page.evaluate(_MOVE, self._address(path))
        await self.settle()

    def _address(self, path):
        return f"{self.url}/ui/{path}" if path else self.url

    async def settle(self):
        await expect(self.page.get_by_role("heading", level=1)).to_be_visible()
        await expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def row(self, title, text):
        return self.card(title).locator("tbody tr").filter(has_text=text)

    def field(self, label):
        return self.dialog.get_by_label(label, exact=True)

    async def press(self, name, within=None):
        await (within or self.page).get_by_role("button", name=name, exact=True).click()

    async def follow(self, name, navigation):
        links = self.page.get_by_role("navigation", name=navigation, exact=True)
        await links.get_by_role("link", name=name, exact=True).click()

    async def fill(self, answers):
        for label, answer in answers.items():
            field = self.field(label)
            if await field.evaluate("control => control.tagName") == "SELECT":
                await field.select_option(label=answer)
            else:
                await field.fill(answer)

    async def submit(self, button, answers=None):
        await self.fill(answers or {})
        await self.press(button, self.dialog)

    async def complete(self, button, answers=None):
        await self.submit(button, answers)
        await expect(self.dialog).to_have_count(0)

    async def confirm(self, button, name):
        await expect(self.dialog.get_by_role("button", name=button, exact=True)).to_be_disabled()
        await self.complete(button, {f"Type {name} to confirm": name})

    async def expect_fault(self, label, pattern):
        field = self.field(label)
        await expect(field).to_have_attribute("aria-invalid", "true")
        await expect(field).to_have_accessible_description(re.compile(pattern, re.IGNORECASE))

    async def kept_by_the_browser(self):
        return await self.page.evaluate(_KEPT_BY_THE_BROWSER)

    async def inspect(self, name):
        """Checks the layout and accessibility, and saves a screenshot in `$SCREENSHOTS`."""
        await self.settle()
        if directory := os.environ.get("SCREENSHOTS"):
            is_whole = await self.dialog.count() == 0
            await self.page.screenshot(path=Path(directory, f"{name}.png"), full_page=is_whole)
        assert not await self.page.evaluate(_SCROLLS_SIDEWAYS), name
        assert await serious_axe_findings(self.page) == [], name
