"""An uploaded chart and plain manifests, rolled out to two real API servers."""

import json
from base64 import b64encode

import pytest

from entities.charts.uploads import UPLOADED_CHARTS
from services.releases.uploads import remove_unused_uploads
from tests.support.api.fleet_releases import CREATE, STAGES, Shop, attach_in_stages, fleet_input
from tests.support.api.manifests import apply
from tests.support.api.releases import app_chart

pytestmark = pytest.mark.slow


async def test_an_upload_and_then_manifests_reach_every_stage(
    live_api, live_backend, control_plane, other_control_plane, chart_repo, timing
):
    timing(pending_poll=0.2, rollout_poll=0.1)
    await attach_in_stages(live_api, dev=control_plane, prod=other_control_plane)
    shop = Shop(live_api, chart_repo, control_plane, other_control_plane)
    uploads = live_backend.store.records(UPLOADED_CHARTS, live_api.account)
    local = {"archive": b64encode(app_chart(shop.chart, "1.0.0")).decode()}
    held = [STAGES[0] | {"approval": True}, STAGES[1]]
    wanted = fleet_input(
        "shop", shop.namespace, localChart=local, clusterSelector="env", stages=held
    )

    assert not (await apply(live_api, {"kind": "FleetRelease"} | wanted, dryRun=True))["violations"]
    assert await uploads.all({}) == []
    await live_api.call(CREATE, r=wanted)
    await shop.when("AwaitingApproval")
    await remove_unused_uploads(live_backend.store, live_api.account)
    await shop.update(stages=STAGES)
    await shop.when("Completed")
    assert await shop.greetings() == ["hello", "hello"]

    for greeting in ("{{ one }}", "${cluster.name}"):
        named = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop"}}
        await shop.update(manifests=json.dumps(named | {"data": {"greeting": greeting}}))
        await shop.when("Completed")
        assert await shop.greetings() == [greeting] * 2
