import asyncio

import httpx
import pytest

from adapters.telemetry.cloud_calls import measured
from app.server.monitoring import monitored
from app.settings.settings import Settings
from entities.clouds.cloud import CloudError, CloudFailure
from entities.clouds.gcp_key import parse_gcp_key
from entities.errors import StartupError
from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.components.monitoring import measuring, scrape
from tests.support.components.sockets import CHANGES, connected, listening
from tests.support.waiting import eventually

REQUESTS = "graphql_requests_total"


@pytest.fixture
async def port():
    with measuring() as it:
        yield it


async def test_an_operation_counts_once_under_names_from_the_schema(api, port):
    await api.call("query Marker { marker: infra_me { role } again: infra_me { role } }")
    await api.call("{ ...Marker } fragment Marker on Query { infra_me { role } }")
    await api.call("{ __typename infra_me { role } }")
    await ops.create_cluster(api, "marker")
    await api.refusal(ops.GET_CLUSTER, name="no-marker")
    await api.refusal(ops.GET_CLUSTER, name=["marker"])
    await api.refusal("{ marker }")
    await Api(api.http, "marker").post("{ infra_me { role } }")

    seen = await scrape(port)

    assert {
        (*map(each.labels.get, ("type", "field", "code")), each.value)
        for each in seen.matching(f"fleetgraph_{REQUESTS}")
    } == {
        ("query", "infra_me", "OK", 2),
        ("query", "several", "OK", 1),
        ("mutation", "infra_createBYOKCluster", "OK", 1),
        ("query", "infra_getBYOKCluster", "NOT_FOUND", 1),
        ("query", "infra_getBYOKCluster", "BAD_INPUT", 1),
        ("unknown", "unknown", "BAD_INPUT", 1),
        ("unknown", "unknown", "UNAUTHENTICATED", 1),
    }
    assert seen.total("graphql_request_seconds_count") == 8
    assert "marker" not in seen.text.lower()
    assert api.account not in seen.text


async def test_a_subscription_is_open_until_it_ends_and_is_not_timed(api, backend, port):
    async with listening(backend) as url, connected(url, api) as client:
        id_ = await client.subscribe(CHANGES, kind="BYOKCluster")
        assert (await scrape(port)).total("graphql_subscriptions") == 1
        await client.send("complete", id=id_)

        async def ended():
            return (await scrape(port)).total(REQUESTS, type="subscription", code="OK")

        assert await eventually(ended) == 1

    seen = await scrape(port)
    assert seen.total("graphql_subscriptions") == seen.total("graphql_request_seconds_count") == 0
    assert seen.total(REQUESTS) == 1


async def test_metrics_are_only_at_their_own_port_and_path(api, port):
    async with httpx.AsyncClient(trust_env=False, verify=False) as http:
        assert (await http.get(f"http://127.0.0.1:{port}/")).status_code == 404
    assert "fleetgraph_reconcilers" not in (await api.http.get("/metrics")).text


@pytest.mark.parametrize(("is_apis", "complaint"), [(True, "own"), (False, "already in use")])
async def test_a_port_that_is_taken_stops_the_start(port, is_apis, complaint):
    settings = Settings(metrics_port=port, port=port if is_apis else 0)
    with pytest.raises(StartupError, match=complaint), monitored(settings):
        pass


async def test_a_cloud_call_counts_by_its_outcome(port):
    async def throttled():
        raise CloudError(CloudFailure.TRANSIENT, "marker")

    with pytest.raises(CloudError):
        await measured("aws", "ec2.run_instances", throttled())
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await measured("aws", "ec2.run_instances", asyncio.Future())

    seen = await scrape(port)
    assert seen.total("cloud_calls_total", result="TRANSIENT") == 1
    assert seen.total("cloud_calls_total", result="ABORTED") == 1
    assert seen.total("cloud_call_seconds_count", operation="ec2.run_instances") == 2


@pytest.mark.slow
async def test_both_clouds_calls_count_under_their_operations(backend, aws, gcp, port):
    key, refused = parse_gcp_key(gcp.create_key()), parse_gcp_key(gcp.create_key("denied"))
    gcp.deny("denied")

    await backend.cloud_sites.clouds["aws"].check_access(aws.administrator)
    await backend.cloud_sites.clouds["aws"].site(aws.administrator, "us-east-1", "nodes").regions()
    await backend.cloud_sites.clouds["gcp"].check_access(refused)
    await backend.cloud_sites.clouds["gcp"].site(key, "us-central1").regions()

    calls = (await scrape(port)).matching("fleetgraph_cloud_calls_total")
    assert {tuple(map(each.labels.get, ("cloud", "operation", "result"))) for each in calls} >= {
        ("aws", "check_access", "OK"),
        ("aws", "ec2.describe_regions", "OK"),
        ("gcp", "check_access", "CREDENTIALS"),
        ("gcp", "regions.list", "OK"),
    }
