"""Keeps the live test in working order between the rare runs with a real account."""

import pytest

from tests.support.simulated_nodes.cloud import REGIONS
from tests.system.live.scenario import run_a_pod_and_leave_nothing

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("provider", ["aws", pytest.param("gcp", marks=pytest.mark.full)])
async def test_the_live_scenario_passes_in_a_simulated_cloud(simulated_fleet, provider):
    await run_a_pod_and_leave_nothing(
        simulated_fleet.api, provider, REGIONS[provider], interval=0.3
    )
    assert getattr(simulated_fleet, provider).leftovers() == []
