import pytest

from tests.support.gcp.clusters import new_site


@pytest.fixture
def site(simulated_gcp):
    return new_site(simulated_gcp)
