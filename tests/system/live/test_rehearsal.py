"""Keeps the live test in working order between the rare runs with a real account."""

import pytest

from tests.support.simulated_nodes.cloud import REGIONS
from tests.system.live.scenario import run_a_pod_and_leave_nothing

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("provider", ["aws", pytest.param("gcp", marks=pytest.mark.full)])
async def test_the_live_scenario_passes_in_a_simulated_cloud(paper_cloud, provider):
    await run_a_pod_and_leave_nothing(paper_cloud.api, provider, REGIONS[provider], interval=0.3)
    assert getattr(paper_cloud, provider).leftovers() == []
