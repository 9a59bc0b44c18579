import re
from urllib.parse import urlsplit

import pytest
import yaml
from playwright.async_api import expect

from tests.support.api import releases
from tests.support.api.operations import attach
from tests.support.seeding import volume
from tests.system.web.sample_charts import MARKUP, publish_storefront

pytestmark = pytest.mark.slow


async def test_a_release_is_repaired_upgraded_rolled_back_and_uninstalled(
    ui, admin, control_plane, chart_repo
):
    publish_storefront(chart_repo)
    await attach(admin, "lab", control_plane.kubeconfig)
    await ui.visit("releases")
    await ui.press("Install chart")
    chart = {"Repository": "ftp://127.0.0.1", "Chart": "storefront", "Version": "1.0.0"}
    await ui.submit("Install", {"Cluster": "lab", "Name": "Not A Name"} | chart)
    await ui.expect_fault("Name", "lowercase")
    await ui.expect_fault("Repository", "oci://")
    await expect(ui.field("Name")).to_be_focused()
    await ui.inspect("form-chart")

    await ui.dialog.get_by_text("Repository login").click()
    login = {"User name": chart_repo.username, "Password": chart_repo.password}
    fixed = {"Name": "shop", "Namespace": "repaired", "Repository": chart_repo.private_url}
    await ui.complete("Install", fixed | login | {"Values": yaml.safe_dump({"refuse": MARKUP})})
    await expect(ui.card("Steps")).to_contain_text(MARKUP)
    await expect(ui.page.locator("main img, main b")).to_have_count(0)
    assert chart_repo.password not in await ui.kept_by_the_browser()

    await ui.press("Upgrade shop")
    await ui.complete("Upgrade", {"Values": ""})
    await expect(ui.card("Notes")).to_contain_text("says hello")
    await ui.press("Upgrade shop")
    await ui.complete("Upgrade", {"Version": "", "Values": "greeting: howdy"})
    await expect(ui.card("Notes")).to_contain_text("says howdy")
    await expect(ui.row("History", "1.1.0")).to_contain_text("deployed")
    await ui.press("Roll back to revision 1")
    await ui.confirm("Roll back", "shop")
    await expect(ui.card("Notes")).to_contain_text("says hello")
    await expect(ui.card("History").locator("tbody tr")).to_have_count(3)
    await ui.inspect("release-history")

    await ui.press("Uninstall shop")
    await ui.inspect("form-confirm")
    await ui.confirm("Uninstall", "shop")
    await expect(ui.card("Helm releases")).to_contain_text("No releases yet")


async def test_a_template_is_installed_and_tells_how_to_connect(ui, admin, control_plane):
    await attach(admin, "lab", control_plane.kubeconfig)
    await ui.visit("clusters/lab/releases")
    await ui.press("Install template")
    place = {"Template": "Redis", "Name": "cache", "Namespace": "templated"}
    await ui.submit("Install", place | {"Memory (MiB)": "1"})
    await ui.expect_fault("Memory (MiB)", r"\d")
    await ui.inspect("form-template")
    await ui.complete("Install", {"Memory (MiB)": "128"})
    await expect(ui.header).to_contain_text("Ready")
    await ui.press("Connection details")
    await expect(ui.dialog).to_contain_text("cache.templated.svc")


async def test_domains_volumes_and_credentials_of_an_attached_cluster_are_managed(
    ui, admin, control_plane
):
    await control_plane.apply(volume("spare-disk"))
    await attach(admin, "lab", control_plane.kubeconfig)
    await ui.visit("domains")
    await ui.press("Add domain")
    await ui.submit("Save", {"Domain": "no spaces.test", "Cluster": "lab"})
    await ui.expect_fault("Domain", "host")
    await ui.complete("Save", {"Domain": "shop.test"})
    await ui.press("Edit shop.test")
    await ui.complete("Save", {"Display name": MARKUP})
    await expect(ui.row("Domains", "shop.test")).to_contain_text(MARKUP)
    await ui.press("Delete shop.test")
    await ui.confirm("Delete", "shop.test")
    await expect(ui.row("Domains", "shop.test")).to_have_count(0)

    await ui.visit("clusters/lab/volumes?volumes.q=spare-disk")
    await ui.press("Delete spare-disk")
    await ui.confirm("Delete", "spare-disk")
    await expect(ui.card("Volumes")).to_contain_text("Nothing matches")

    await ui.follow("Overview", "Cluster")
    await ui.press("Replace credentials")
    rule = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"]}
    await ui.complete("Replace", {"Kubeconfig": await control_plane.kubeconfig_for("few", [rule])})
    await expect(ui.header).to_contain_text("Failing")
    await ui.press("Protect")
    await expect(ui.card("Details")).to_contain_text("Protected by")
    await ui.press("Lift protection")
    await expect(ui.card("Details")).not_to_contain_text("Protected")
    chart = {"chartRepoURL": "http://127.0.0.1:1", "chartName": "app", "chartVersion": "1.0.0"}
    await admin.call(releases.CREATE, cluster="lab", release=releases.release_input("web", **chart))
    await ui.press("Detach lab")
    await ui.submit("Detach", {"Type lab to confirm": "lab"})
    await expect(ui.page.get_by_role("dialog")).to_contain_text("has the releases 'web'")
    await ui.page.get_by_label("Also forget its releases and plugins").check()
    await ui.complete("Detach")
    await expect(ui.card("Attached")).to_contain_text("None yet")


async def test_a_cluster_and_its_pool_are_planned_built_scaled_and_deleted_on_aws(ui, aws_account):
    keys = aws_account.administrator
    await ui.visit("secrets")
    await ui.press("Add secret")
    typed = {"Name": "aws", "Access key ID": keys.access_key, "Secret access key": keys.secret_key}
    await ui.submit("Save and check", typed)
    await expect(ui.dialog).to_contain_text("The credentials work")
    assert keys.secret_key not in await ui.kept_by_the_browser()

    await ui.visit("clusters")
    await ui.press("Create cluster")
    wanted = {"Name": "built", "Provider": "AWS", "Region": "eu-west-1"}
    await ui.submit("Show plan", wanted | {"Machine type": "t3.mediun"})
    await ui.expect_fault("Machine type", "t3.medium")
    before = aws_account.leftovers()
    await ui.submit("Show plan", {"Machine type": "t3.medium"})
    await expect(ui.card("Plan")).to_contain_text("1 × instance")  # noqa: RUF001
    await ui.fill({"Expires": "In 8 hours"})
    await expect(ui.card("Plan")).to_have_count(0)
    await ui.submit("Show plan")
    await ui.inspect("form-plan")
    assert aws_account.leftovers() == before
    await ui.complete("Create")
    await expect(ui.card("Steps").get_by_role("img").first).to_have_accessible_name("Done")
    await ui.inspect("provisioning")
    await ui.press("Change expiry")
    await ui.complete("Save", {"Expires": "In 7 days"})
    await expect(ui.card("Details")).to_contain_text("in 7 d")

    await ui.follow("Nodes", "Cluster")
    await ui.press("Add pool")
    await ui.complete("Add", {"Name": "web", "Minimum machines": "0"})
    await ui.press("Scale web")
    await ui.submit("Scale", {"Minimum machines": "5"})
    await expect(ui.dialog.locator("[aria-invalid=true]")).to_have_count(1)
    await ui.complete("Scale", {"Maximum machines": "8"})
    await expect(ui.row("Pools", "web")).to_contain_text("5 to 8")
    await expect(ui.row("Machines", "Control plane")).to_contain_text("t3.medium")
    await ui.inspect("pools")
    await ui.press("Delete web")
    await ui.confirm("Delete", "web")
    await ui.press("Delete built")
    await ui.confirm("Delete", "built")
    await expect(ui.card("Managed and hosted")).to_contain_text(re.compile("Deleting|None yet"))


async def test_google_cloud_takes_a_key_file_a_cluster_and_a_pool(ui, gcp):
    await ui.visit("secrets")
    await ui.press("Add secret")
    kind = {"Name": "gcp", "Kind": "A Google Cloud service account"}
    await ui.submit("Save and check", kind | {"Key file": "{}"})
    await ui.expect_fault("Key file", "key")
    await ui.submit("Save and check", {"Key file": gcp.create_key("forms-project")})
    await expect(ui.dialog).to_contain_text("The credentials work")

    await ui.visit("clusters")
    await ui.press("Create cluster")
    await ui.submit(
        "Show plan", {"Name": "built", "Provider": "Google Cloud", "Region": "europe-west1"}
    )
    await ui.complete("Create")
    await ui.follow("Nodes", "Cluster")
    await ui.press("Add pool")
    await ui.complete("Add", {"Name": "web"})
    await expect(ui.row("Pools", "web")).to_contain_text("e2-standard-2")


async def test_a_hosted_cluster_comes_up_and_hands_out_its_kubeconfig(ui, site):
    await ui.signed_in(site.token)
    await ui.visit("clusters")
    await ui.press("Create cluster")
    await ui.submit("Show plan", {"Name": "scratch"})
    await expect(ui.card("Plan")).to_contain_text("no cloud resources")
    await ui.complete("Create")
    await expect(ui.header).to_contain_text("Ready", timeout=300_000)
    async with ui.page.expect_download() as started:
        await ui.press("Download kubeconfig")
    kubeconfig = yaml.safe_load((await (await started.value).path()).read_text())
    address = urlsplit(ui.page.url).netloc
    assert (
        kubeconfig["clusters"][0]["cluster"]["server"] == f"https://{address}/k8s/default/scratch"
    )
    await ui.press("Delete scratch")
    await ui.confirm("Delete", "scratch")
    await expect(ui.card("Managed and hosted")).to_contain_text("None yet")
