"""Two simulated AWS accounts.

`aws` is plain moto in a process of its own, shared by all tests, for credentials and stacks.
`simulated_aws` is a fresh account behind a strict layer, for clusters.
"""

import asyncio
import json
import os
import subprocess
import sys
import uuid
from contextlib import closing

import pytest

from entities.clouds.aws.secret import AwsBroker, AwsKeys, AwsRole
from tests.support.aws.cloud import SimulatedAws
from tests.support.waiting import eventually, free_port

# moto lets this many calls through unchecked: those that create the administrator.
_UNCHECKED_CALLS = 3


def _policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


class Aws:
    account_id = "123456789012"

    def __init__(self, url):
        import boto3

        self.url = url
        self._session = boto3.Session()
        self.administrator = AwsKeys("unchecked", "unchecked")
        self.administrator = self._create_user("administrator", ["*"])
        self.broker = AwsBroker(self._create_user("broker", []), self.arn("broker"))

    def arn(self, name, kind="user"):
        return f"arn:aws:iam::{self.account_id}:{kind}/{name}"

    def client(self, service, keys=None, region="us-east-1"):
        """A blocking boto3 client, the administrator's unless `keys` are given."""
        keys = keys or self.administrator
        return self._session.client(
            service,
            region_name=region,
            endpoint_url=self.url,
            aws_access_key_id=keys.access_key,
            aws_secret_access_key=keys.secret_key,
        )

    async def create_user(self, name=None, actions=()):
        """The keys of a new user who may sign in and do `actions`."""
        name = name or f"user-{uuid.uuid4().hex[:12]}"
        return await asyncio.to_thread(self._create_user, name, actions)

    async def create_role(self, name, external_id, trusted_arn=None):
        """A role that trusts the broker, unless `trusted_arn` is given."""
        trust = _policy(
            Action="sts:AssumeRole",
            Principal={"AWS": trusted_arn or self.broker.arn},
            Condition={"StringEquals": {"sts:ExternalId": external_id}},
        )
        # moto lets anybody with sts:AssumeRole assume a role that does not exist, so the broker
        # gets that right one role at a time.
        right = _policy(Action="sts:AssumeRole", Resource=self.arn(name, "role"))
        with closing(self.client("iam")) as iam:
            await asyncio.to_thread(iam.create_role, RoleName=name, AssumeRolePolicyDocument=trust)
            await asyncio.to_thread(
                iam.put_user_policy, UserName="broker", PolicyName=name, PolicyDocument=right
            )
        return AwsRole(self.arn(name, "role"), external_id)

    async def revoke(self, keys):
        with closing(self.client("iam")) as iam:
            used = await asyncio.to_thread(
                iam.get_access_key_last_used, AccessKeyId=keys.access_key
            )
            await asyncio.to_thread(
                iam.delete_access_key, UserName=used["UserName"], AccessKeyId=keys.access_key
            )

    def _create_user(self, name, actions):
        with closing(self.client("iam")) as iam:
            iam.create_user(UserName=name)
            if actions:
                policy = _policy(Action=list(actions), Resource="*")
                iam.put_user_policy(UserName=name, PolicyName="granted", PolicyDocument=policy)
            key = iam.create_access_key(UserName=name)["AccessKey"]
        return AwsKeys(key["AccessKeyId"], key["SecretAccessKey"])


@pytest.fixture(scope="session")
async def aws(tmp_path_factory):
    port = free_port()
    home = tmp_path_factory.mktemp("moto")
    log = home / "moto.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)],
            cwd=home,
            env={
                "PATH": os.defpath,
                "HOME": str(home),
                "AWS_EC2_METADATA_DISABLED": "true",
                "INITIAL_NO_AUTH_ACTION_COUNT": str(_UNCHECKED_CALLS),
            },
            stdout=output,
            stderr=output,
        )

    def listening():
        if server.poll() is not None:
            pytest.fail(f"moto did not start:\n{log.read_text()}")
        return "Running on" in log.read_text()

    try:
        await eventually(listening, timeout=120)
        yield await asyncio.to_thread(Aws, f"http://127.0.0.1:{port}")
    finally:
        server.kill()
        server.wait()


@pytest.fixture
async def simulated_aws():
    async with SimulatedAws() as simulated:
        yield simulated
