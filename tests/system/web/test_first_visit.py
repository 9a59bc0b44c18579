import re

import pytest
from playwright.async_api import expect

from tests.system.web.dashboard import Dashboard
from tests.system.web.sample_charts import MARKUP, publish_storefront

pytestmark = pytest.mark.slow


async def test_a_new_user_attaches_a_cluster_and_watches_a_chart_turn_ready(
    site, admin, page, control_plane, chart_repo
):
    publish_storefront(chart_repo)
    ui, loads, sockets = Dashboard(page, site.url), [], []
    page.on("load", lambda _: loads.append(page.url))
    page.on("websocket", lambda socket: sockets.append(socket.url))

    await ui.visit()
    await ui.inspect("sign-in")
    await page.get_by_label("Token").fill(admin.token)
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("No clusters yet")).to_be_visible()
    await ui.inspect("welcome")

    await ui.press("Attach cluster")
    await ui.submit("Attach", {"Name": "lab", "Display name": MARKUP, "Kubeconfig": "users: ["})
    await ui.expect_fault("Kubeconfig", "YAML")
    await ui.inspect("form-attach")
    await ui.dialog.get_by_label("Read a file").set_input_files(control_plane.kubeconfig_path)
    await expect(ui.field("Kubeconfig")).to_have_value(re.compile("clusters"))
    await ui.complete("Attach")
    await expect(ui.header).to_contain_text("Ready")
    await expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)

    await ui.follow("Releases", "Cluster")
    await ui.press("Install chart")
    chart = {"Repository": chart_repo.url, "Chart": "storefront", "Values": "replicas: 1"}
    await ui.fill({"Name": "first", "Namespace": "first-visit"} | chart)
    await ui.field("Be ready only once the workloads are").check()
    await ui.complete("Install")
    await expect(ui.card("Steps").get_by_role("img", name="Running")).to_be_visible()
    await expect(ui.header).not_to_contain_text("Ready")

    # No kubelet will start the pod, so Helm waits until none is wanted.
    workload = "--namespace=first-visit", "deployment/first"
    await control_plane.kubectl("wait", "--for=create", "--timeout=120s", *workload)
    await control_plane.kubectl("scale", "--replicas=0", *workload)
    await expect(ui.header).to_contain_text("Ready")
    await expect(ui.row("History", "1.1.0")).to_contain_text("deployed")
    assert (len(loads), len(sockets)) == (1, 1)
    assert admin.token not in await ui.kept_by_the_browser()
