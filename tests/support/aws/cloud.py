"""An AWS account of its own for one test: moto in this process, behind a strict layer."""

import asyncio
import os
from contextlib import ExitStack

from entities.clouds.aws.secret import AwsBroker, AwsRole
from tests.support.aws.http import responder
from tests.support.aws.identities import STACK_PROFILE, allow, stack_policy
from tests.support.aws.metadata import Metadata
from tests.support.aws.s3 import S3
from tests.support.components.cloud_registries import EcrLogins
from tests.support.components.cloud_server import serving_on
from tests.support.simulated import Faults, loopback_address


class SimulatedAws:
    """A `SimulatedCloud`. Besides `faults`, tests may lower `page_size`."""

    instance_profile = STACK_PROFILE

    def __init__(self, allocate=loopback_address, listener=None):
        self.allocate = allocate
        self.faults = Faults()
        self.consoles = {}
        self.ecr_logins = EcrLogins()
        self.page_size = 200
        self._listener = listener

    async def __aenter__(self):
        self._account = await asyncio.to_thread(self._open_account)
        self._identities = self._account.identities
        self._metadata = Metadata(self._account)
        self.account_id = self._account.id
        self.administrator = self._identities.add_user("administrator", allow("*"))
        broker_keys = self._identities.add_user("broker", allow("sts:AssumeRole"))
        self.broker = AwsBroker(broker_keys, self._identities.arn("user/broker"))
        self._serving, self.s3 = ExitStack(), S3(self, self._identities)
        others = responder(self._account.answer)

        def respond(request):
            return (others if request.target == "/" else self.s3.respond)(request)

        self.url = self._serving.enter_context(serving_on(self._listener, respond))
        return self

    async def __aexit__(self, *_):
        await asyncio.to_thread(self._serving.close)
        self._account.close()

    def _open_account(self):
        # moto would build hundreds of images and snapshots for each account and region.
        os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
        from tests.support.aws.account import Account

        account = Account(self)
        account.state.add_stack_profile(STACK_PROFILE)
        return account

    async def create_stack_user(self):
        """Keys with exactly the rights of the shipped stack."""
        return self._identities.add_user("stack-user", stack_policy(self.account_id))

    async def create_user(self, name="user", actions=()):
        return self._identities.add_user(name, allow(*actions))

    async def create_role(self, name, external_id):
        """A role with the stack's rights, which the broker may assume."""
        arn = self._identities.arn(f"role/{name}")
        self._identities.roles[arn] = (external_id, stack_policy(self.account_id))
        return AwsRole(arn, external_id)

    async def create_instance_profile(self, name):
        """Another profile for the stack's node role, which the stack's user may use too."""
        with self._account.lock:
            self._account.state.add_stack_profile(name)

    async def revoke(self, keys):
        del self._identities.callers[keys.access_key]

    def client(self, service, keys=None, region="us-east-1"):
        """A blocking boto3 client, the administrator's unless `keys` are given."""
        from botocore.config import Config

        from adapters.aws.clients import new_client

        config = Config(retries={"total_max_attempts": 1})
        return new_client(service, keys or self.administrator, None, region, self.url, config)

    def create_bucket(self, name, region="eu-west-1"):
        """Its objects by key; changing them changes the cloud."""
        return self.s3.create_bucket(name, region, self.account_id)

    def instances(self):
        with self._account.lock:
            return self._account.state.instances()

    def endpoints(self):
        with self._account.lock:
            return self._account.state.endpoints()

    def vanish(self, instance_id):
        with self._account.lock:
            self._account.state.vanish(instance_id)

    def hide(self, kind, reads):
        """Keep the leftovers of one kind, such as `vpc`, from the next reads."""
        with self._account.lock:
            for leftover in self._account.state.leftovers():
                if leftover.startswith(f"{kind} "):
                    self._account.hidden[leftover.partition(" ")[2]] = reads

    def leftovers(self):
        with self._account.lock:
            return self._account.state.leftovers()

    def metadata(self, instance_id, method, path, headers):
        with self._account.lock:
            return self._metadata.answer(instance_id, method, path, headers)
