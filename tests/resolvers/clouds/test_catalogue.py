import asyncio
import threading

import pytest

from services.clouds import catalogue
from tests.support.api.in_process import OPERATOR_TOKEN, Api
from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.simulated_nodes.cloud import SimulatedFleet
from tests.support.timing import override_timing

REGIONS = "query ($s: String!) { infra_listRegions(secretName: $s) { name zones } }"
TYPES = """query ($s: String!, $r: String!, $f: InstanceTypeFiltersIn) {
  infra_listInstanceTypes(secretName: $s, region: $r, filters: $f) {
    name vcpus memoryMib gpus fitsControlPlane
  }
}"""
UPDATE_SECRET = """mutation ($secret: CloudProviderSecretIn!) {
  infra_updateProviderSecret(secret: $secret) { id }
}"""


@pytest.fixture(scope="module")
async def cloud(mongo_url, tmp_path_factory):
    async with SimulatedFleet(mongo_url, tmp_path_factory.mktemp("catalogue")) as it:
        yield it


@pytest.mark.parametrize(
    ("secret", "region", "zone"),
    [("aws", "eu-west-1", "eu-west-1a"), ("gcp", "europe-west1", "europe-west1-b")],
)
async def test_regions_come_with_their_zones(cloud, secret, region, zone):
    viewer = await cloud.api.with_role("viewer", f"reads-{secret}")
    zones = {each["name"]: each["zones"] for each in await viewer.one(REGIONS, s=secret)}
    assert zone in zones[region]


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"maxVcpus": 2, "maxMemoryMib": 2048}, ["e2-micro", "e2-small"]),
        ({"maxMemoryMib": 4000, "fitsControlPlane": False}, ["n1-standard-1", "e2-micro"]),
        ({"gpu": True, "minVcpus": 12}, ["a2-highgpu-1g"]),
        ({"gpu": False, "minMemoryMib": 32768, "maxVcpus": 12}, ["e2-standard-8"]),
    ],
)
async def test_instance_types_are_filtered_and_sorted(cloud, filters, names):
    found = await cloud.api.one(TYPES, s="gcp", r="europe-west1", f=filters)
    assert [each["name"] for each in found] == names


async def test_mistakes_are_named(cloud):
    api = cloud.api
    typo = await api.refusal(TYPES, s="aws", r="eu-wst-1")
    assert typo["paths"] == ["region"]
    assert "did you mean eu-west-1" in typo["message"]
    for region in ("", "not a region/"):
        assert (await api.refusal(TYPES, s="aws", r=region))["paths"] == ["region"]
    backwards = await api.refusal(TYPES, s="aws", r="eu-west-1", f={"minVcpus": 4, "maxVcpus": 2})
    assert backwards["paths"] == ["filters.maxVcpus"]
    assert (await api.refusal(REGIONS, s="missing"))["code"] == "NOT_FOUND"


async def test_an_answer_is_kept_until_its_secret_changes(cloud):
    await cloud.add_secret("changing", "aws")
    calls = cloud.aws.faults.calls
    calls.clear()
    await asyncio.gather(*(cloud.api.one(REGIONS, s="changing") for _ in range(3)))
    await cloud.api.one(REGIONS, s="changing")
    assert calls.count("DescribeRegions") == 1

    new = await cloud.aws.create_stack_user()
    keys = {"accessKey": new.access_key, "secretKey": new.secret_key}
    aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
    await cloud.api.call(UPDATE_SECRET, secret=secret_input("changing", aws=aws))
    await cloud.api.one(REGIONS, s="changing")
    assert calls.count("DescribeRegions") == 2


async def test_keys_that_the_cloud_rejects_are_a_conflict(cloud):
    keys = {"accessKey": "AKIAUNKNOWN", "secretKey": "wrong"}
    aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
    await cloud.api.call(CREATE_SECRET, secret=secret_input("rejected", aws=aws))
    assert (await cloud.api.refusal(REGIONS, s="rejected"))["code"] == "CONFLICT"


async def test_an_answer_is_not_shared_with_another_accounts_secret_of_that_name(cloud):
    await cloud.api.one(REGIONS, s="aws")
    other = await Api(cloud.api.http, OPERATOR_TOKEN).new_account()
    await other.call(CREATE_SECRET, secret=secret_input("aws"))
    assert "has no keys yet" in (await other.refusal(REGIONS, s="aws"))["message"]


async def test_the_cache_is_bounded(cloud, monkeypatch):
    monkeypatch.setattr(catalogue, "CACHE_ENTRIES", 1)
    monkeypatch.setattr(
        catalogue, "_REGIONS", catalogue._Listings("regions", lambda site: site.regions())
    )
    await cloud.add_secret("first", "aws")
    await cloud.add_secret("second", "aws")
    cloud.aws.faults.calls.clear()
    for secret in ("first", "second", "first"):
        await cloud.api.one(REGIONS, s=secret)
    assert cloud.aws.faults.calls.count("DescribeRegions") == 3


async def test_a_slow_cloud_gives_a_retryable_error_and_its_late_answer_is_used(cloud, monkeypatch):
    await cloud.add_secret("slow", "aws")
    released = threading.Event()
    cloud.aws.faults.calls.clear()
    with monkeypatch.context() as patch, override_timing(catalogue_timeout=0.05):
        patch.setattr(cloud.aws.faults, "after_call", lambda _: not released.wait(10))
        refusal = await cloud.api.refusal(REGIONS, s="slow")
        released.set()
    assert (refusal["code"], refusal["retryable"]) == ("UNAVAILABLE", True)
    assert await cloud.api.one(REGIONS, s="slow")
    assert cloud.aws.faults.calls.count("DescribeRegions") == 1
