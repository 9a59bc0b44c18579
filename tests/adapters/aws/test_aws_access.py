import asyncio
import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from adapters.aws import AwsCloud
from entities.clouds.aws.secret import AwsKeys, AwsRole
from entities.clouds.cloud import AccessCheck
from entities.errors import StartupError, Unsupported
from tests.support.components.canned_http import Answer, canned
from tests.support.waiting import eventually, free_port

KEYS = AwsKeys("AKIAEXAMPLEEXAMPLE00", "hunter2")


def sts_error(status, code, message="hunter2"):
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Answer(status, f"<ErrorResponse>{error}</ErrorResponse>")


def assert_failed(check, explanation, retryable=False):
    assert (check.ok, check.identity, check.retryable) == (False, None, retryable)
    assert explanation in check.reason
    assert "hunter2" not in check.reason


@pytest.fixture
def cloud(aws):
    return AwsCloud(aws.url, aws.broker)


@pytest.mark.slow
class TestAgainstSts:
    async def test_keys_work_until_they_are_revoked(self, aws, cloud):
        keys = await aws.create_user("deployer")
        assert await cloud.check_access(keys) == AccessCheck(True, aws.arn("deployer"))
        await aws.revoke(keys)
        assert_failed(await cloud.check_access(keys), "does not know this access key")

    async def test_a_wrong_secret_is_told_from_an_unknown_key(self, aws, cloud):
        keys = replace(await aws.create_user(), secret_key="hunter2")
        assert_failed(await cloud.check_access(keys), "secret key does not belong")

    async def test_a_role_is_assumed_with_its_external_id_alone(self, aws, cloud):
        role = await aws.create_role("trusting", "expected-id")
        check = await cloud.check_access(role)
        assert check.ok
        assert check.identity == f"arn:aws:sts::{aws.account_id}:assumed-role/trusting/fleetgraph"
        assert_failed(await cloud.check_access(replace(role, external_id="hunter2")), "external id")

    async def test_a_role_must_trust_the_broker(self, aws, cloud):
        role = await aws.create_role("distrusting", "an-id", trusted_arn=aws.arn("administrator"))
        assert_failed(await cloud.check_access(role), f"trust {aws.broker.arn}")

    async def test_a_role_must_exist(self, aws, cloud):
        role = AwsRole(aws.arn("never-created", "role"), "an-id")
        assert_failed(await cloud.check_access(role), "must exist")

    async def test_a_bad_broker_key_is_the_operators_problem(self, aws):
        role = await aws.create_role("unbrokered", "an-id")
        cloud = AwsCloud(aws.url, replace(aws.broker, keys=KEYS))
        assert_failed(await cloud.check_access(role), "FLEETGRAPH_AWS_BROKER_ACCESS_KEY")

    async def test_the_servers_own_aws_setup_is_ignored(self, aws, tmp_path):
        keys = await aws.create_user("caller")
        marker, config, broken = tmp_path / "ran", tmp_path / "config", tmp_path / "credentials"
        config.write_text(f"[default]\ncredential_process = touch {marker}\n")
        broken.write_text("not an ini file")
        program = f"""
import asyncio, json, sys
import adapters.gcp
from adapters.aws import AwsCloud
from entities.clouds.aws.secret import AwsKeys
cloud = AwsCloud({aws.url!r}, None)
assert not {{"boto3", "botocore", "google.auth", "google.cloud"}} & set(sys.modules)
checks = [asyncio.run(cloud.check_access(AwsKeys(*keys))) for keys in json.load(sys.stdin)]
print(json.dumps([check.identity for check in checks]))
"""
        with canned(Answer(404)) as (elsewhere, requests):
            environment = {
                "PATH": os.defpath,
                "HOME": str(tmp_path),
                "AWS_ACCESS_KEY_ID": aws.administrator.access_key,
                "AWS_SECRET_ACCESS_KEY": aws.administrator.secret_key,
                "AWS_SESSION_TOKEN": "stale",
                "AWS_PROFILE": "missing",
                "AWS_CONFIG_FILE": str(config),
                "AWS_SHARED_CREDENTIALS_FILE": str(broken),
                "AWS_DEFAULTS_MODE": "auto",
                "AWS_MAX_ATTEMPTS": "many",
                "AWS_USE_FIPS_ENDPOINT": "true",
                "AWS_ENDPOINT_URL_STS": elsewhere,
                "AWS_EC2_METADATA_SERVICE_ENDPOINT": elsewhere,
            }
            attempts = [[keys.access_key, keys.secret_key], ["", ""], ["AKIAUNKNOWN", "x"]]
            printed = subprocess.check_output(
                [sys.executable, "-c", program],
                env=environment,
                input=json.dumps(attempts),
                text=True,
            )
        assert json.loads(printed) == [aws.arn("caller"), None, None]
        assert requests == []
        assert not marker.exists()


async def test_a_role_needs_a_broker():
    with canned(Answer(404)) as (url, requests), pytest.raises(Unsupported, match="BROKER_ARN"):
        await AwsCloud(url, None).check_access(AwsRole("arn:aws:iam::123456789012:role/r", "id"))
    assert requests == []


@pytest.mark.parametrize(
    ("keys", "explanation"),
    [(AwsKeys("", ""), "no access key yet"), (AwsKeys("AKIA\nhunter2", "x"), "copy both")],
)
async def test_missing_or_garbled_keys_are_not_sent(keys, explanation):
    with canned(Answer(404)) as (url, requests):
        assert_failed(await AwsCloud(url, None).check_access(keys), explanation)
    assert requests == []


@pytest.mark.parametrize(
    ("answer", "explanation", "retryable"),
    [
        (sts_error(403, "SignatureDoesNotMatch", "Signature expired: 2026"), "clock", False),
        (sts_error(403, "RegionDisabledException"), "RegionDisabledException", False),
        (sts_error(400, "Throttling"), "throttling", True),
        (sts_error(503, "ServiceUnavailable"), "unavailable", True),
        (Answer(403, "hunter2"), "something else answered", True),
        (Answer(200, "<html>hunter2</html>"), "something else answered", True),
    ],
)
async def test_other_answers_are_explained_and_never_quoted(answer, explanation, retryable):
    with canned(answer) as (url, requests):
        assert_failed(await AwsCloud(url, None).check_access(KEYS), explanation, retryable)
    assert len(requests) <= 2


async def test_an_unreachable_cloud_is_no_verdict_on_the_keys():
    check = await AwsCloud(f"http://127.0.0.1:{free_port()}", None).check_access(KEYS)
    assert_failed(check, "could not be reached", retryable=True)


async def test_a_hanging_cloud_leaves_the_default_executor_free():
    with canned(None) as (url, requests):
        checks = [asyncio.create_task(AwsCloud(url, None).check_access(KEYS)) for _ in range(40)]
        await eventually(lambda: requests)
        await asyncio.to_thread(int)
        assert not any(check.done() for check in checks)
    assert not any(check.ok for check in await asyncio.gather(*checks))


async def test_a_check_ends_at_its_deadline(timing):
    timing(aws_call_timeout=0.2)
    with canned(None) as (url, _):
        assert_failed(await AwsCloud(url, None).check_access(KEYS), "did not answer", True)


def test_a_malformed_endpoint_stops_the_start():
    with pytest.raises(StartupError, match="AWS_ENDPOINT_URL"):
        AwsCloud("localhost:4566", None)
