import pytest
from playwright.async_api import expect

from tests.support.api.operations import attach
from tests.support.components.chart_hosts import digest
from tests.support.components.charts import build_chart

pytestmark = pytest.mark.slow


async def test_a_digest_is_pinned_and_the_schema_skipped(ui, admin, control_plane, chart_repo):
    files = {"values.schema.json": '{"required": ["absent"]}'}
    archive = build_chart("strict", "1.0.0", {"NOTES.txt": "It is installed."}, files=files)
    chart_repo.publish(archive)
    await attach(admin, "lab", control_plane.kubeconfig)
    await ui.visit("releases")

    await ui.press("Install chart")
    await ui.dialog.get_by_text("Cloud login, digest and schema").click()
    await ui.field("Skip schema validation").check()
    place = {"Cluster": "lab", "Name": "strict", "Namespace": "strict"}
    chart = {"Repository": chart_repo.url, "Chart": "strict", "Digest": "0" * 64}
    await ui.complete("Install", place | chart)
    await expect(ui.card("Steps")).to_contain_text(digest(archive))

    await ui.press("Upgrade strict")
    await ui.dialog.get_by_text("Cloud login, digest and schema").click()
    await ui.complete("Upgrade", {"Digest": digest(archive)})
    await expect(ui.card("Notes")).to_contain_text("It is installed.")
