"""Every page, with a small fleet on it."""

import json

import pytest
from playwright.async_api import expect

from tests.support.api import grants
from tests.support.api.operations import attach, domain_input, secret_input
from tests.support.components.control_plane import ControlPlane
from tests.support.object_states import waiting_pod
from tests.support.seeding import claim, manifest, pod, volume
from tests.support.waiting import eventually
from tests.system.web.clean_up import remove_clusters
from tests.system.web.dashboard import Dashboard
from tests.system.web.sample_charts import publish_storefront

pytestmark = pytest.mark.slow

PAGES = [
    "",
    *("clusters", "releases", "timeline", "nodes", "pods", "services", "volumes"),
    *("secrets", "vpn", "domains", "tokens", "clusters/prod", "clusters/preview-42"),
    *(f"clusters/prod/{tab}" for tab in ("nodes", "pods", "services", "volumes", "timeline")),
    *(f"clusters/prod/releases{name}" for name in ("", "/storefront", "/checkout")),
    "clusters/preview-42/nodes",
]
LOOKS = {
    "light": {"color_scheme": "light"},
    "dark": {"color_scheme": "dark"},
    "phone": {"viewport": {"width": 390, "height": 844}},
}
_PAGER = ["First", "Previous", "Next", "Last"]


def _node(name, ready="True"):
    condition = {"type": "Ready", "status": ready, "message": "PLEG is not healthy"}
    capacity = {"cpu": "8", "memory": "32Gi", "pods": "110"}
    return manifest("Node", name, {}) | {
        "status": {"capacity": capacity, "conditions": [condition]}
    }


def _objects():
    disks = ["orders-db", "search-index", "uploads"]
    return [
        *(_node(f"worker-{number}") for number in (1, 2, 3)),
        _node("worker-4", ready="False"),
        *(volume(name) for name in [*disks, "spare"]),
        *(claim(name, volume_name=name) for name in disks),
        *(pod(f"api-{number}", node=f"worker-{number}") for number in (1, 2, 3)),
        manifest("Service", "api", {"ports": [{"port": 80}]}, "default"),
    ]


def _cloud_cluster(name, hours, provider, settings):
    spec = {"cloudProvider": provider, "availabilityMode": "dev", provider: settings}
    return {
        "displayName": name,
        "metadata": {"name": name},
        "ttlSeconds": hours * 3600,
        "spec": spec,
    }


async def _create(api, field, argument, type_name, value, scope=""):
    call = f"infra_create{field}({scope} {argument}: $value)"
    await api.call(f"mutation ($value: {type_name}!) {{ {call} {{ id }} }}", value=value)


async def _add_clouds(api, aws_account, gcp):
    keys = aws_account.administrator
    typed = {"accessKey": keys.access_key, "secretKey": keys.secret_key}
    for secret in (
        secret_input("aws", aws={"authMechanism": "secret_keys", "authSecretKeys": typed}),
        secret_input("gcp", "gcp", gcp={"serviceAccountJSON": gcp.create_key("shop-project")}),
    ):
        await _create(api, "ProviderSecret", "secret", "CloudProviderSecretIn", secret)
    on_aws = {"credentials": {"authMechanism": "secret_keys", "secretRef": {"name": "aws"}}}
    on_gcp = {"credentialsRef": {"name": "gcp"}}
    for cluster in (
        _cloud_cluster("preview-42", 3, "aws", on_aws | {"region": "eu-west-1"}),
        _cloud_cluster("load-test", 20, "gcp", on_gcp | {"region": "europe-west1"}),
    ):
        await _create(api, "Cluster", "cluster", "ClusterIn", cluster)


async def _add_releases(api, repository):
    publish_storefront(repository)
    chart = {"chartRepoURL": repository.url, "chartName": "storefront"}
    for name, values in (("storefront", {}), ("checkout", {"refuse": "payments.url is not set"})):
        release = {"metadata": {"name": name}, "spec": chart | {"values": values}}
        await _create(
            api, "HelmRelease", "release", "HelmReleaseIn", release, 'clusterName: "prod"'
        )

    async def have_settled():
        query = "{ infra_listHelmReleases { edges { node { syncStatus { state } } } } }"
        states = {each["syncStatus"]["state"] for each in await api.nodes(query)}
        return states == {"UPDATED_AT_AGENT", "ERRORED_AT_AGENT"}

    await eventually(have_settled, 120)


@pytest.fixture(scope="module")
async def fleet(site, aws_account, gcp, chart_repo, tmp_path_factory):
    """An admin of an account with something on every page."""
    await site.api.call('mutation { infra_createAccount(name: "shop") { id } }')
    operator = site.api
    operator.account = "shop"
    api = await operator.with_role("admin", "platform")
    async with ControlPlane(tmp_path_factory.mktemp("prod")) as plane:
        looping = waiting_pod("looping", "Running", "CrashLoopBackOff", 9, node="worker-1")
        await plane.apply(*_objects(), looping)
        status = "--subresource=status", "--type=merge", "-p", json.dumps(looping)
        await plane.kubectl("patch", "pod", "looping", *status)
        await plane.kubectl("cordon", "worker-3")
        await attach(
            api, "prod", plane.kubeconfig, displayName="Production", labels={"env": "prod"}
        )
        await _add_clouds(api, aws_account, gcp)
        await _add_releases(api, chart_repo)
        domain = domain_input("shop.example.com", "prod")
        await _create(api, "DomainEntry", "domainEntry", "DomainEntryIn", domain)
        device = {"displayName": "Phone", "metadata": {"name": "phone"}, "globalVPNName": "default"}
        await _create(api, "GlobalVPNDevice", "gvpnDevice", "GlobalVPNDeviceIn", device)
        yield api
        await remove_clusters(api)


@pytest.mark.parametrize("look", LOOKS)
async def test_every_page_is_accessible_and_fits_the_screen(fleet, site, browser, look):
    ui = await Dashboard(await browser.new_page(**LOOKS[look]), site.url).signed_in(fleet.token)
    await ui.visit()
    for path in PAGES:
        await ui.move_to(path)
        assert await ui.page.get_by_role("alert").all_text_contents() == [], path
        await ui.inspect(f"{look}-{path.replace('/', '-') or 'overview'}")


async def test_the_overview_begins_with_what_is_wrong_and_leads_to_it(fleet, site, page):
    ui = await Dashboard(page, site.url).signed_in(fleet.token)
    await ui.visit()
    first = page.get_by_role("region").first
    await expect(first).to_contain_text("PLEG is not healthy")
    await expect(first).to_contain_text("payments.url is not set")
    await ui.inspect("overview")
    await expect(ui.card("Capacity")).to_contain_text("128 GiB")
    await expect(ui.card("Clusters by region")).to_contain_text("eu-west-1")
    await expect(ui.card("Expiring within a day")).to_contain_text("preview-42in 3 h")
    await first.get_by_role("link", name="worker-4").click()
    await expect(ui.card("Nodes").locator("tbody tr")).to_have_count(1)
    await expect(ui.row("Nodes", "worker-4")).to_contain_text("NotReady")
    await ui.move_to("timeline?events.q=checkout")
    await expect(ui.row("Events", "Step failed").first).to_contain_text("the release's checks")


async def test_objects_show_and_are_filtered_by_kubectls_status(fleet, site, page):
    ui = await Dashboard(page, site.url).signed_in(fleet.token)
    await ui.visit()
    await expect(page.get_by_role("link", name="Nodes").last).to_contain_text("1 cordoned")
    await ui.move_to("nodes")
    await expect(ui.row("Nodes", "worker-3")).to_contain_text("Ready,SchedulingDisabled")
    await ui.move_to("pods")
    await ui.card("Pods").get_by_label("Status").select_option("CrashLoopBackOff")
    await expect(ui.card("Pods").locator("tbody tr")).to_have_count(1)
    await expect(ui.row("Pods", "looping")).to_contain_text("CrashLoopBackOff0/19")


async def test_a_viewer_sees_no_write_control(fleet, site, page):
    viewer = await fleet.with_role("viewer")
    ui = await Dashboard(page, site.url).signed_in(viewer.token)
    await ui.visit()
    await expect(ui.card("Needs attention")).to_contain_text("release. Members can read more in")
    for path in PAGES:
        await ui.move_to(path)
        assert await page.get_by_role("alert").all_text_contents() == [], path
        buttons = await page.locator("main button:not(th button)").all_text_contents()
        assert buttons in ([], _PAGER), path
    await expect(page.get_by_role("link", name="Tokens")).to_have_count(0)


async def test_a_viewer_downloads_a_kubeconfig_where_it_has_a_grant(fleet, site, page):
    viewer = await grants.guest_with(
        fleet, account_role="viewer", role="viewer", clusterNames=["prod"]
    )
    ui = await Dashboard(page, site.url).signed_in(viewer.token)
    await ui.visit("clusters/prod")
    async with page.expect_download() as download:
        await ui.press("Download kubeconfig")
    assert "fgk_" in (await (await download.value).path()).read_text()


async def test_a_guest_sees_its_namespace_with_the_controls_of_its_grant(fleet, site, page):
    guest = await grants.guest_with(fleet, clusterNames=["prod"], namespaces=["default"])
    ui = await Dashboard(page, site.url).signed_in(guest.token)
    await ui.visit()
    controls = set()
    for path in (each for each in PAGES if "preview-42" not in each):
        await ui.move_to(path)
        assert await page.get_by_role("alert").all_text_contents() == [], path
        assert "preview-42" not in await page.locator("main").inner_text(), path
        controls.update(await page.locator("main button:not(th button)").all_text_contents())

    assert {"Download kubeconfig", "Install chart", "Upgrade", "Uninstall"} <= controls
    assert controls.isdisjoint({"Attach cluster", "Detach", "Add domain", "Add secret", "Delete"})
    await expect(page.get_by_role("link", name="Provider secrets")).to_have_count(0)
    await ui.move_to("clusters/prod/nodes")
    await expect(ui.card("Nodes")).to_contain_text("Your grants show none here.")
    await ui.move_to("releases")
    await ui.press("Install template")
    await expect(ui.field("Cluster")).to_contain_text("prod")
    assert await page.get_by_role("alert").all_text_contents() == []


async def test_an_expiry_must_be_chosen_and_a_first_one_asks_for_the_name(fleet, site, page):
    ui = await Dashboard(page, site.url).signed_in(fleet.token)
    await ui.visit("clusters/load-test")
    await ui.press("Change expiry")
    await expect(ui.dialog.locator("select:invalid")).to_have_count(1)
    await ui.complete("Save", {"Expires": "Never"})
    await ui.press("Set expiry load-test")
    await ui.fill({"Expires": "In 8 hours"})
    await ui.confirm("Set expiry", "load-test")
    await expect(ui.card("Details")).to_contain_text("in 8 h")


async def test_a_violation_opens_the_fold_that_hides_its_field(fleet, site, page):
    ui = await Dashboard(page, site.url).signed_in(fleet.token)
    await ui.visit("clusters/prod/releases/storefront")
    await ui.press("Upgrade storefront")
    fold = ui.dialog.get_by_text("Repository login")
    await fold.click()
    await ui.fill({"User name": "reader", "Password": "********"})
    await fold.click()
    await ui.submit("Upgrade")
    await expect(ui.field("Password")).to_be_focused()
    await expect(ui.dialog.locator(".fault")).to_be_visible()
