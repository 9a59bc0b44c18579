import asyncio
import ssl

import httpx
import pytest
from playwright.async_api import expect

from tests.support.api.operations import attach
from tests.support.components.control_plane import ControlPlane
from tests.support.seeding import claim

pytestmark = pytest.mark.full

NAMES = [f"data-{number:05}" for number in range(10_000)]


@pytest.fixture
async def crowded_cluster(tmp_path):
    async with ControlPlane(tmp_path, controllers=False) as plane:
        tls = ssl.create_default_context(cadata=plane.ca_pem)
        tls.load_cert_chain(*plane.admin.write(tmp_path, "seeder"))
        url = f"{plane.url}/api/v1/namespaces/default/persistentvolumeclaims"

        async def create(names):
            async with httpx.AsyncClient(verify=tls, trust_env=False, timeout=60) as http:
                for name in names:
                    (await http.post(url, json=claim(name))).raise_for_status()

        await asyncio.gather(*(create(NAMES[start::8]) for start in range(8)))
        yield plane


async def test_ten_thousand_claims_are_paged_sorted_searched_and_opened_in_graphiql(
    ui, admin, crowded_cluster
):
    await attach(admin, "crowded", crowded_cluster.kubeconfig)
    await ui.visit("clusters/crowded/volumes")
    claims = ui.card("Claims")
    names, pager = claims.locator("tbody td:first-child"), claims.locator(".pager")
    await expect(pager).to_contain_text("25 of 10,000")
    await ui.inspect("claims")

    await claims.get_by_label("Page size").select_option("500")
    await expect(names).to_have_count(500)
    seen = []
    for first in NAMES[::500]:
        if seen:
            await pager.get_by_text("Next").click()
        await expect(names.first).to_have_text(first)
        seen += map(str.strip, await names.all_text_contents())
    assert seen == NAMES
    await expect(pager.get_by_text("Next")).to_be_disabled()

    await pager.get_by_text("Previous").click()
    await expect(names.first).to_have_text("data-09000")
    await ui.page.reload()
    await expect(names.first).to_have_text("data-09000")
    await claims.get_by_label("Page size").select_option("25")
    await expect(names).to_have_text(NAMES[:25])
    await ui.press("Last", claims)
    await expect(names).to_have_text(NAMES[-25:])
    await ui.press("Name", claims)
    await expect(names).to_have_text(NAMES[:-26:-1])
    await ui.page.go_back()
    await expect(names).to_have_text(NAMES[-25:])

    await claims.get_by_label("Search by name").fill("data.(")
    await ui.press("Show all", claims)
    await expect(names).to_have_text(NAMES[:25])
    await claims.get_by_label("Search by name").fill("a-0424")
    await expect(names).to_have_text(NAMES[4240:4250])
    await crowded_cluster.apply(claim("data-0424x"))
    await expect(names.last).to_have_text("data-0424x")

    async with ui.page.context.expect_page() as opened:
        await claims.get_by_role("link", name="Open in GraphiQL").click()
    graphiql = await opened.value
    await expect(graphiql.get_by_role("region", name="Operation Editor")).to_contain_text("Claims")
    await graphiql.locator(".graphiql-execute-button").click()
    result = graphiql.get_by_role("region", name="Result Window")
    await expect(result).to_contain_text('"totalCount": 11')
    await graphiql.close()

    await crowded_cluster.stop_apiserver()
    await ui.follow("Overview", "Cluster")
    await expect(ui.card("Steps").get_by_role("img", name="Failed").first).to_be_visible()
    await ui.page.go_back()
    await expect(claims.get_by_role("status")).to_contain_text("Stale", timeout=120_000)
    await expect(names.first).to_contain_text("Stale")
    await ui.inspect("stale")
