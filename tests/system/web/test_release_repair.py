import pytest
from playwright.async_api import expect

from tests.support.api.operations import attach
from tests.support.api.releases import CLUSTER, App

pytestmark = pytest.mark.slow


async def test_a_drifted_release_is_repaired_and_moved_to_a_newer_version(
    ui, admin, control_plane, chart_repo
):
    await attach(admin, CLUSTER, control_plane.kubeconfig)
    app = App(admin, control_plane, chart_repo)
    await app.install(chartVersion="^1")
    app.publish("1.1.0")
    await app.kubectl("patch", "configmap", app.name, '--patch={"data": {"greeting": "edited"}}')
    await app.upgrade(display_name="Checked")

    await ui.visit(f"clusters/{CLUSTER}/releases/{app.name}")
    await expect(ui.page.get_by_text("Drifted", exact=True)).to_be_visible()
    await ui.press("Repair web")
    await ui.confirm("Repair", "web")
    await expect(ui.card("Steps")).to_contain_text("The cluster matches the release.")
    assert (await app.data())["greeting"] == "hello"

    await ui.press("Move to 1.1.0")
    await expect(ui.row("History", "1.1.0")).to_contain_text("deployed")
