import pytest

from tests.support.aws.cloud import SimulatedAws
from tests.support.components.browser import browser, bundle, chromium, page  # noqa: F401
from tests.support.components.server import Server
from tests.system.web.clean_up import remove_clusters
from tests.system.web.dashboard import Dashboard


@pytest.fixture(scope="session")
async def aws_account():
    async with SimulatedAws() as account:
        yield account


@pytest.fixture(scope="session")
async def site(tmp_path_factory, aws_account, gcp):
    """The server process, with simulated clouds."""
    clouds = {
        "AWS_ENDPOINT_URL": aws_account.url,
        "FLEETGRAPH_AWS_BROKER_ACCESS_KEY": aws_account.broker.keys.access_key,
        "FLEETGRAPH_AWS_BROKER_SECRET_KEY": aws_account.broker.keys.secret_key,
        "FLEETGRAPH_AWS_BROKER_ARN": aws_account.broker.arn,
        "FLEETGRAPH_GCP_ENDPOINT": gcp.url,
    }
    async with Server(tmp_path_factory.mktemp("site"), clouds) as running:
        yield running


@pytest.fixture
async def admin(site):
    """The API as an admin of a new account."""
    api = await site.api.new_account()
    yield api
    await remove_clusters(api)


@pytest.fixture
async def ui(site, admin, page):  # noqa: F811
    """The dashboard, signed in as that admin."""
    return await Dashboard(page, site.url).signed_in(admin.token)
