"""AWS as a `Cloud`. The SDK blocks, so it loads and runs on threads of its own."""

import asyncio
import base64
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING

from adapters.aws import catalogue, secrets
from adapters.aws.api import Api, Unseen, unusable_keys
from adapters.aws.bucket import S3Bucket
from adapters.aws.resources import elastic_ip, join_secrets, load_balancer, machines, sweep
from adapters.aws.resources.firewall import set_firewall
from adapters.aws.resources.join_secrets import parameter_name
from adapters.aws.resources.network import ensure_network
from adapters.aws.resources.tags import ADDRESS, TARGET_GROUP, Json
from adapters.cloud import Cloud, CloudBucket, CloudSite
from adapters.system.peer_threads import PeerThreads
from adapters.telemetry.cloud_calls import measured
from entities.base import Document
from entities.charts.chart import RepoCredentials
from entities.clouds.aws.provider import AWS
from entities.clouds.aws.secret import (
    AwsAuthMechanism,
    AwsBroker,
    AwsKeys,
    AwsRole,
    AWSSecretCredentials,
    AWSSecretCredentialsIn,
)
from entities.clouds.cloud import (
    AccessCheck,
    CloudError,
    CloudFailure,
    Instance,
    MachinePlan,
    Network,
    Owner,
    is_web_address,
)
from entities.errors import StartupError, Unsupported
from entities.timing import TIMING

if TYPE_CHECKING:
    from adapters.aws.sessions import Sessions

_THREADS = PeerThreads("aws")
_NO_BROKER = (
    "this server has no identity to assume roles with; use secret_keys, or have its operator set "
    "FLEETGRAPH_AWS_BROKER_ACCESS_KEY, FLEETGRAPH_AWS_BROKER_SECRET_KEY and "
    "FLEETGRAPH_AWS_BROKER_ARN"
)


class AwsCloud(Cloud):
    provider = AWS
    fetch_secret_script = files("adapters.aws").joinpath("fetch_secret.sh").read_text()

    def __init__(
        self, endpoint_url: str | None, broker: AwsBroker | None, template_url: str | None = None
    ) -> None:
        if endpoint_url and not is_web_address(endpoint_url):
            raise StartupError("AWS_ENDPOINT_URL must be an http or https URL without a user name")
        self.broker = broker
        self._endpoint_url = endpoint_url or None
        self._template_url = template_url
        self._sessions: Sessions | None = None
        self._sessions_lock = threading.Lock()
        self._unseen: dict[tuple[str, str, str, str], float] = {}

    def site(self, credentials: AwsKeys | AwsRole, region: str, instance_profile: str) -> "_Site":
        """This calls nothing. `instance_profile` is the name of the stack's profile for nodes."""
        who = credentials.role_arn if isinstance(credentials, AwsRole) else credentials.access_key
        unseen = Unseen(self._unseen, f"{who} {region}")
        return _Site(self._send, credentials, region, unseen, instance_profile)

    def updated_secret(
        self,
        secret_id: str,
        sent: AWSSecretCredentialsIn | None,
        stored: AWSSecretCredentials | None,
        sealed: str,
    ) -> tuple[AWSSecretCredentials, str]:
        aws = stored or secrets.new_secret(secret_id)
        if sent is None:
            return aws, sealed
        aws.auth_mechanism = sent.auth_mechanism
        if sent.auth_mechanism is AwsAuthMechanism.SECRET_KEYS:
            return aws, secrets.take_keys(aws, sent.auth_secret_keys, sealed)
        secrets.take_role(aws, sent, self.broker)
        return aws, ""

    def account(
        self, secret_name: str, stored: AWSSecretCredentials, sealed: str
    ) -> "_Account | None":
        profile = stored.cf_param_instance_profile_name
        if role := stored.assume_role_params:
            return _Account(self, secret_name, AwsRole(role.role_arn, role.external_id), profile)
        if (keys := stored.auth_secret_keys) and keys.access_key:
            return _Account(self, secret_name, AwsKeys(keys.access_key, sealed), profile)
        return None

    def setup_hints(self, stored: AWSSecretCredentials) -> Document:
        url = secrets.installation_url(self._template_url, stored)
        return {"installationUrl": url, "stackParameters": secrets.stack_parameters(stored)}

    def boot_settings(self, cluster_id: str, node_name: str, region: str) -> dict[str, str]:
        domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
        return {
            "SECRET_NAME": parameter_name(cluster_id, node_name),
            "METADATA_URL": "http://169.254.169.254",
            "SSM_URL": f"https://ssm.{region}.{domain}",
        }

    def provider_id(self, account: str | None, zone: str, name: str, instance_id: str) -> str:
        return f"aws:///{zone}/{instance_id}"

    async def check_access(self, credentials: AwsKeys | AwsRole) -> AccessCheck:
        """Ask STS who the credentials are. This proves no permission beyond signing in."""
        if isinstance(credentials, AwsRole) and not self.broker:
            raise Unsupported(_NO_BROKER)
        if isinstance(credentials, AwsKeys) and (problem := unusable_keys(credentials)):
            return AccessCheck.refused(problem)
        return await measured("aws", "check_access", self._ask_sts(credentials))

    async def _ask_sts(self, credentials: AwsKeys | AwsRole) -> AccessCheck:
        try:
            async with asyncio.timeout(TIMING.aws_call_timeout):
                return await _THREADS.run(credentials, lambda: self._sdk().check(credentials))
        except TimeoutError:
            return AccessCheck.unanswered(
                f"AWS did not answer within {TIMING.aws_call_timeout:g} s; try again"
            )

    async def _send(
        self, credentials: AwsKeys | AwsRole, region: str, service: str, method: str, request: Json
    ) -> Json:
        run = _THREADS.run_to_the_end if method == "put_object" else _THREADS.run
        call = run(
            (credentials, region),
            lambda: self._sdk().call(credentials, region, service, method, request),
        )
        return await measured("aws", f"{service}.{method}", call)

    def _sdk(self) -> "Sessions":
        with self._sessions_lock:
            if self._sessions is None:
                from adapters.aws.sessions import Sessions

                self._sessions = Sessions(self._endpoint_url, self.broker)
            return self._sessions


@dataclass(frozen=True)
class _Account:
    cloud: AwsCloud
    secret_name: str
    credentials: AwsKeys | AwsRole
    instance_profile: str

    async def check(self) -> AccessCheck:
        return await self.cloud.check_access(self.credentials)

    async def id(self) -> str:
        self._require_usable()
        check = await self.check()
        if not (check.ok and check.identity):
            raise CloudError(
                CloudFailure.TRANSIENT if check.retryable else CloudFailure.CREDENTIALS,
                f"The provider secret {self.secret_name!r} cannot sign in: {check.reason}",
            )
        return check.identity.split(":")[4]

    def site(self, region: str) -> CloudSite:
        self._require_usable()
        return self.cloud.site(self.credentials, region, self.instance_profile)

    def bucket(self, name: str, region: str | None) -> CloudBucket:
        self._require_usable()
        api = self.cloud.site(self.credentials, region or AWS.default_region, self.instance_profile)
        return S3Bucket(api, name)

    async def registry_login(self, host: str) -> RepoCredentials:
        """For 12 hours, and for every ECR registry in the host's region."""
        found = re.fullmatch(AWS.registry_hosts, host)
        assert found
        api = self.cloud.site(self.credentials, found[1] or found[2], self.instance_profile)
        answer = await api.call("ecr", "get_authorization_token")
        try:
            pair = base64.b64decode(answer["authorizationData"][0]["authorizationToken"]).decode()
            username, password = pair.split(":", 1)
        except (LookupError, ValueError):
            raise CloudError(CloudFailure.TRANSIENT, "ECR answered without a login") from None
        return RepoCredentials(username, password, is_confined=True)

    def _require_usable(self) -> None:
        if isinstance(self.credentials, AwsRole) and not self.cloud.broker:
            raise CloudError(CloudFailure.CREDENTIALS, _NO_BROKER)


@dataclass(frozen=True)
class _Site(Api):
    """Functions that take the `Api` first serve as its methods."""

    instance_profile: str

    regions = catalogue.regions
    instance_types = catalogue.instance_types
    image = catalogue.image
    ensure_network = ensure_network
    set_firewall = set_firewall
    instances = machines.instances
    give_secret = join_secrets.give
    withdraw_secret = join_secrets.withdraw
    console_output = machines.console_output
    terminate = machines.terminate
    resources = sweep.resources
    sweep = sweep.sweep

    async def launch(self, owner: Owner, network: Network, plan: MachinePlan) -> Instance:
        return await machines.launch(self, owner, network, plan, self.instance_profile)

    async def route_endpoint(
        self, owner: Owner, network: Network, instances: Sequence[Instance]
    ) -> None:
        if ADDRESS in network.details:
            await elastic_ip.route(self, owner, network, instances)
        elif TARGET_GROUP in network.details:
            await load_balancer.route(self, network, instances)
