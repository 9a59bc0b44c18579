import json
from base64 import b64encode
from uuid import uuid4

import httpx
import pytest
from playwright.async_api import expect

from tests.support.api.operations import attach
from tests.support.components.control_plane import ControlPlane
from tests.support.seeding import claim

pytestmark = pytest.mark.slow

NAMES = [f"data-{number:05}" for number in range(10_000)]


def etcd_put(name):
    stored = claim(name)
    stored["metadata"] |= {"uid": str(uuid4()), "creationTimestamp": "2026-01-01T00:00:00Z"}
    entry = {"key": f"/registry/persistentvolumeclaims/default/{name}", "value": json.dumps(stored)}
    return {"requestPut": {part: b64encode(text.encode()).decode() for part, text in entry.items()}}


@pytest.fixture
async def large_cluster(tmp_path):
    """Its claims are written to etcd in batches. The API server takes only one at a time."""
    async with (
        ControlPlane(tmp_path, controllers=False) as plane,
        httpx.AsyncClient(base_url=plane._etcd_url, trust_env=False, timeout=60) as etcd,
    ):
        for start in range(0, len(NAMES), 100):
            batch = {"success": [etcd_put(name) for name in NAMES[start : start + 100]]}
            (await etcd.post("/v3/kv/txn", json=batch)).raise_for_status()
        yield plane


async def test_ten_thousand_claims_are_paged_sorted_searched_and_opened_in_graphiql(
    ui, admin, large_cluster
):
    await attach(admin, "large", large_cluster.kubeconfig)
    await ui.visit("clusters/large/volumes")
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
    await large_cluster.apply(claim("data-0424x"))
    await expect(names.last).to_have_text("data-0424x")

    async with ui.page.context.expect_page() as opened:
        await claims.get_by_role("link", name="Open in GraphiQL").click()
    graphiql = await opened.value
    await expect(graphiql.get_by_role("region", name="Operation Editor")).to_contain_text("Claims")
    await graphiql.locator(".graphiql-execute-button").click()
    result = graphiql.get_by_role("region", name="Result Window")
    await expect(result).to_contain_text('"totalCount": 11')
    await graphiql.close()

    await large_cluster.stop_apiserver()
    await ui.follow("Overview", "Cluster")
    await expect(ui.card("Steps").get_by_role("img", name="Failed").first).to_be_visible()
    await ui.page.go_back()
    await expect(claims.get_by_role("status")).to_contain_text("Stale", timeout=120_000)
    await expect(names.first).to_contain_text("Stale")
    await ui.inspect("stale")
