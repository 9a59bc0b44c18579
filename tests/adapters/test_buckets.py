"""Both clouds' buckets behave alike, with no more rights than the docs ask for."""

import asyncio
from dataclasses import dataclass

import pytest

from adapters.aws import AwsCloud
from adapters.aws.bucket import S3Bucket
from adapters.gcp import GcpCloud
from entities.clouds.bucket import FOLDER, MAX_OBJECT_BYTES
from entities.clouds.cloud import CloudError, CloudFailure
from entities.clouds.gcp_key import parse_gcp_key
from tests.support.aws.cloud import SimulatedAws
from tests.support.components.canned_http import Answer, serving
from tests.support.components.charts import LOOPBACK
from tests.support.gcp.fixtures import SimulatedGcp

OURS = f"team a/{FOLDER}/one/"
DATA = bytes(range(256)) * 64


@dataclass
class Case:
    cloud: object
    objects: dict
    open: object
    """Gives a bucket by its name."""
    stranger: object
    """The bucket, for credentials without a right to it."""


def s3(url, keys, name, region="eu-west-1"):
    return S3Bucket(AwsCloud(url, None).site(keys, region, "unused"), name)


@pytest.fixture(params=["aws", "gcp"])
async def case(request):
    if request.param == "aws":
        async with SimulatedAws() as cloud:
            keys, other = await cloud.create_stack_user(), await cloud.create_user()
            objects = cloud.create_bucket("kept")
            yield Case(
                cloud, objects, lambda name: s3(cloud.url, keys, name), s3(cloud.url, other, "kept")
            )
        return
    with SimulatedGcp() as cloud:
        key, adapter = cloud.create_key(), GcpCloud(cloud.url, LOOPBACK)
        stranger = adapter.bucket(parse_gcp_key(cloud.create_key()), "kept")
        objects = cloud.create_bucket("kept", key)
        yield Case(cloud, objects, lambda name: adapter.bucket(parse_gcp_key(key), name), stranger)


async def keeps_objects(bucket):
    keys = [f"{OURS}{number}" for number in range(5)]
    for key in (*keys, keys[0], f"{FOLDER}/other"):
        await bucket.put(key, DATA + key.encode())
    assert await bucket.keys(OURS) == keys
    assert await bucket.get(keys[3]) == DATA + keys[3].encode()
    for _ in range(2):
        await bucket.delete(keys[3])
    assert await bucket.get(keys[3]) is None
    assert len(await bucket.keys(OURS)) == 4


async def failure_of(call):
    with pytest.raises(CloudError) as caught:
        await call
    return caught.value.failure, str(caught.value)


async def test_objects_are_stored_listed_in_pages_read_and_deleted(case):
    case.cloud.page_size = 2
    await keeps_objects(case.open("kept"))


@pytest.mark.slow
async def test_moto_agrees(aws):
    await asyncio.to_thread(aws.client("s3").create_bucket, Bucket="on-moto")
    await keeps_objects(s3(aws.url, aws.administrator, "on-moto", "us-east-1"))


async def test_a_missing_right_is_named_with_its_remedy(case):
    failure, message = await failure_of(case.stranger.put(f"{OURS}0", DATA))
    assert failure is CloudFailure.PERMISSION
    assert ("s3:PutObject" in message and "fleetgraph aws-template" in message) or (
        "storage.objects.create" in message and "add-iam-policy-binding gs://kept" in message
    )
    assert (await failure_of(case.stranger.get(f"{OURS}0")))[0] is CloudFailure.PERMISSION


async def test_a_missing_bucket_is_not_a_missing_object(case):
    bucket, key = case.open("absent"), f"{OURS}0"
    for call in (bucket.put(key, DATA), bucket.get(key), bucket.keys(OURS), bucket.delete(key)):
        failure, message = await failure_of(call)
        assert failure is CloudFailure.INVALID
        assert "bucket absent; create it" in message


async def test_throttling_and_a_lost_answer_are_transient(case):
    bucket, case.cloud.faults.throttled = case.open("kept"), 1
    assert (await failure_of(bucket.put(f"{OURS}0", DATA)))[0] is CloudFailure.TRANSIENT
    case.cloud.faults.after_call = lambda _: True
    assert (await failure_of(bucket.put(f"{OURS}0", DATA)))[0] is CloudFailure.TRANSIENT


async def test_an_object_that_is_too_large_is_not_read(case):
    case.objects[f"{OURS}0"] = bytes(MAX_OBJECT_BYTES + 1)
    assert "larger than" in (await failure_of(case.open("kept").get(f"{OURS}0")))[1]


async def test_the_stack_reaches_only_our_folder_in_the_accounts_own_buckets(simulated_aws):
    keys = await simulated_aws.create_stack_user()
    simulated_aws.create_bucket("kept")["payroll"] = b"theirs"
    simulated_aws.s3.create_bucket("foreign", "eu-west-1", "999999999999")
    own, foreign = (s3(simulated_aws.url, keys, name) for name in ("kept", "foreign"))
    calls = own.get("payroll"), own.delete("payroll"), own.keys(""), foreign.put(f"{OURS}0", DATA)
    for call in calls:
        assert (await failure_of(call))[0] is CloudFailure.PERMISSION


async def test_a_proxys_page_is_not_taken_for_cloud_storage(simulated_gcp):
    key = parse_gcp_key(simulated_gcp.create_key())
    with serving(lambda _: Answer(200, "Welcome")) as url:
        bucket = GcpCloud(url, LOOPBACK).bucket(key, "kept")
        for call in (bucket.put(f"{OURS}0", DATA), bucket.keys(OURS)):
            assert "something else answered" in (await failure_of(call))[1]
