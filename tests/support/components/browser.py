"""Chromium, driven by Playwright.

A conftest.py imports the fixtures `bundle`, `chromium`, `browser` and `page`. A test fails if a
page logs an error, throws, or asks any host but the test's own servers for anything.
"""

import asyncio
import re
import shutil
from urllib.parse import urlsplit

import pytest

from app.web_build import WebBundle
from tests.support.requirements import require

WAIT_MILLISECONDS = 60_000
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    # No name resolves, so neither a page nor the browser itself can reach another host.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--no-proxy-server",
]
_CONTEXT = {
    "viewport": {"width": 1440, "height": 900},
    "locale": "en-GB",
    # Without a GPU, spinners keep a core busy.
    "reduced_motion": "reduce",
}
_AXE = WebBundle().sources / "node_modules/axe-core/axe.min.js"
# Every rule still runs, but axe does not describe each element that passes.
_RUN_AXE = "async () => (await axe.run({resultTypes: ['violations']})).violations"


class Browser:
    """The pages of one test."""

    def __init__(self, chromium):
        self._chromium, self._contexts, self._expected = chromium, [], []
        self.errors, self.outside_requests = [], []

    async def new_page(self, **options):
        """A page with cookies and storage of its own. `options` are Playwright's for a context,
        such as `color_scheme` and `viewport`."""
        context = await self._chromium.new_context(**_CONTEXT | options)
        self._contexts.append(context)
        context.set_default_timeout(WAIT_MILLISECONDS)
        context.on("console", self._on_console)
        context.on("weberror", lambda thrown: self.errors.append(f"uncaught: {thrown.error}"))
        context.on("request", self._on_request)
        context.on("page", lambda page: page.on("websocket", self._on_request))
        return await context.new_page()

    def expect_error(self, pattern):
        """Lets errors that match a regex pass. Chromium logs each 4xx and 5xx response as
        `Failed to load resource: the server responded with a status of 401 (...) at URL`."""
        self._expected.append(pattern)

    def faults(self):
        errors = [e for e in self.errors if not any(re.search(p, e) for p in self._expected)]
        return errors + [f"outside request: {url}" for url in self.outside_requests]

    async def close(self):
        for context in self._contexts:
            await context.close()

    def _on_console(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} at {message.location.get('url')}")

    def _on_request(self, request):
        url = urlsplit(request.url)
        if url.scheme not in ("data", "blob") and url.hostname not in ("127.0.0.1", "localhost"):
            self.outside_requests.append(request.url)


async def sign_in(page, url, token):
    """Gives the page's browser a session, without a visit to the sign-in page."""
    response = await page.request.post(f"{url}/auth/session", data={"token": token})
    assert response.ok, await response.text()


async def serious_axe_findings(page):
    """One line for each element that axe rates serious or critical."""
    # Playwright's evaluation is exempt from the page's content security policy.
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(f"() => {{ {_AXE.read_text()}\n}}")
    violations = await page.evaluate(_RUN_AXE)
    return [
        f"{each['id']}: {node['target']}: {node['failureSummary']}"
        for each in violations
        for node in each["nodes"]
        if node["impact"] in ("serious", "critical")
    ]


@pytest.fixture(scope="session")
async def bundle():
    """Built, if it is stale."""
    built = WebBundle()
    await asyncio.to_thread(built.build)
    return built


@pytest.fixture(scope="session")
async def chromium(bundle):
    from playwright.async_api import async_playwright, expect

    # The first has no tabs or toolbars to set up for each page.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    require(program, "Install chromium-headless-shell or chromium.")
    # With no script to run, this only installs the packages, axe among them.
    await asyncio.to_thread(bundle.run)
    expect.set_options(timeout=WAIT_MILLISECONDS)
    async with async_playwright() as playwright:
        running = await playwright.chromium.launch(executable_path=program, args=_FLAGS)
        yield running
        await running.close()


@pytest.fixture
async def browser(chromium):
    pages = Browser(chromium)
    yield pages
    faults = pages.faults()
    await pages.close()
    assert not faults, "\n".join(faults)


@pytest.fixture
async def page(browser):
    return await browser.new_page()
