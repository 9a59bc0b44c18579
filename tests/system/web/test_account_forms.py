import pytest
from playwright.async_api import expect

from tests.support.api.in_process import Api
from tests.system.web.dashboard import Dashboard

pytestmark = pytest.mark.slow


async def test_a_token_is_shown_once_and_its_revocation_ends_its_session(ui, admin, browser):
    await ui.visit("tokens")
    await ui.press("Create token")
    await ui.submit("Create", {"Name": "ci", "Role": "member", "Expires": "In 7 days"})
    secret = await ui.dialog.locator("pre").text_content()
    assert await Api(admin.http, secret).one("{ infra_me { role } }") == {"role": "member"}
    await ui.page.keyboard.press("Escape")
    await expect(ui.page.get_by_role("button", name="Create token")).to_be_focused()
    await expect(ui.page.locator("body")).not_to_contain_text(secret)
    assert secret not in await ui.kept_by_the_browser()

    other = await Dashboard(await browser.new_page(), ui.url).signed_in(secret)
    await other.visit()
    browser.expect_error("status of 401")
    await ui.press("Revoke ci")
    await ui.confirm("Revoke", "ci")
    await expect(other.page.get_by_text("Your session has ended")).to_be_visible()


async def test_a_token_that_cannot_outlast_its_maker_says_so(ui, admin, browser):
    maker = await admin.one(
        "mutation ($t: TokenIn!) { infra_createToken(token: $t) { id secret } }",
        t={"name": "brief", "role": "admin", "expiresInSeconds": 3600},
    )
    brief = await Dashboard(await browser.new_page(), ui.url).signed_in(maker["secret"])
    await brief.visit("tokens")
    await brief.press("Create token")
    await brief.submit("Create", {"Name": "ci", "Role": "member", "Expires": "In 7 days"})
    await expect(brief.dialog).to_contain_text("it cannot outlast the token brief")
    await brief.page.keyboard.press("Escape")
    await expect(brief.page.get_by_role("row").filter(has_text="Capped")).to_contain_text(
        maker["id"]
    )


async def test_a_device_gets_its_qr_code_once_the_vpn_has_an_endpoint(ui):
    await ui.visit("vpn")
    devices = ui.card("Devices in default")
    await expect(devices).to_contain_text("No devices yet")
    await expect(devices.get_by_role("link", name="Open in GraphiQL")).to_be_visible()
    await ui.inspect("no-devices")
    await ui.press("Add device", devices)
    await ui.submit("Add", {"Name": "phone", "Public key": "not a key"})
    await ui.expect_fault("Public key", "key")
    await ui.submit("Add", {"Public key": ""})
    await expect(ui.dialog).to_contain_text("no configuration yet")
    await ui.press("Close")

    await ui.press("Set endpoint of default")
    await ui.complete("Save", {"Endpoint": "127.0.0.1:51820"})
    await ui.press("Connect phone")
    await expect(ui.dialog.get_by_role("img", name="QR code")).to_be_visible()
    await ui.inspect("form-device")
    async with ui.page.expect_download() as started:
        await ui.press("Download kl0.conf")
    assert "Endpoint = 127.0.0.1:51820" in (await (await started.value).path()).read_text()
    await ui.press("Close")
    await ui.press("Delete phone")
    await ui.confirm("Delete", "phone")
    await expect(devices).to_contain_text("No devices yet")


async def test_aws_secrets_that_do_not_work_yet_lead_to_their_stack(ui, aws_account):
    await ui.visit("secrets")
    await ui.press("Add secret")
    await ui.submit("Save and check", {"Name": "later"})
    await expect(ui.dialog.get_by_role("group", name="Stack parameters")).to_be_visible()
    await ui.inspect("form-secret-check")
    await ui.press("Close")

    keys = await aws_account.create_user("later")
    await ui.press("Replace later")
    typed = {"Access key ID": keys.access_key, "Secret access key": keys.secret_key}
    await ui.submit("Save and check", typed)
    await expect(ui.dialog).to_contain_text("user/later")
    await ui.press("Close")
    await aws_account.revoke(keys)
    await ui.press("Check later")
    await expect(ui.dialog.get_by_role("alert")).to_be_visible()
    await ui.press("Close")

    await ui.press("Add secret")
    role = {"Name": "later", "Kind": "An AWS role", "AWS account ID": aws_account.account_id}
    await ui.submit("Save and check", role)
    await ui.expect_fault("Name", "later")
    await ui.submit("Save and check", {"Name": "role"})
    await expect(ui.dialog).to_contain_text("ExternalId")
    await ui.press("Close")
    await ui.press("Delete later")
    await ui.confirm("Delete", "later")
    await expect(ui.card("Secrets").locator("tbody tr")).to_have_count(1)
