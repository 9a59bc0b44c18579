"""The event loop's side of AWS. The SDK blocks, so it loads and runs on threads of its own."""

import asyncio
import threading
from functools import partial
from typing import TYPE_CHECKING

from adapters.aws.api import Api, unusable_keys
from adapters.aws.ecr import ecr_login
from adapters.aws.resources.tags import Json
from adapters.aws.resources.unseen import Unseen
from adapters.aws.site import AwsSite
from adapters.cloud_site import CloudSite
from adapters.system.peer_threads import PeerThreads
from adapters.telemetry.cloud_calls import measured
from entities.charts.chart import RepoCredentials
from entities.clouds.credentials import AccessCheck, AwsBroker, AwsKeys, AwsRole, is_web_address
from entities.errors import StartupError, Unsupported
from entities.timing import TIMING

if TYPE_CHECKING:
    from adapters.aws.sessions import Sessions


_LANES = PeerThreads("aws")


class AwsCloud:
    def __init__(
        self, endpoint_url: str | None, broker: AwsBroker | None, region: str = "us-east-1"
    ) -> None:
        if endpoint_url and not is_web_address(endpoint_url):
            raise StartupError("AWS_ENDPOINT_URL must be an http or https URL without a user name")
        self.broker = broker
        self._endpoint_url = endpoint_url or None
        self._region = region
        self._sessions: Sessions | None = None
        self._sessions_lock = threading.Lock()
        self._unseen: dict[tuple[str, str, str, str], float] = {}

    def site(self, credentials: AwsKeys | AwsRole, region: str, instance_profile: str) -> CloudSite:
        """This calls nothing. `instance_profile` is the name of the stack's profile for nodes."""
        who = credentials.role_arn if isinstance(credentials, AwsRole) else credentials.access_key
        api = Api(self._send, credentials, region, Unseen(self._unseen, f"{who} {region}"))
        return AwsSite(api, instance_profile, self._region)

    async def registry_login(self, credentials: AwsKeys | AwsRole, region: str) -> RepoCredentials:
        """For every ECR registry in `region` that the credentials may read. Raises `CloudError`."""
        return await ecr_login(Api(self._send, credentials, region, Unseen({}, "")))

    def require_broker(self) -> AwsBroker:
        if self.broker is None:
            raise Unsupported(
                "this server has no identity to assume roles with; use secret_keys, or have its "
                "operator set FLEETGRAPH_AWS_BROKER_ACCESS_KEY, FLEETGRAPH_AWS_BROKER_SECRET_KEY "
                "and FLEETGRAPH_AWS_BROKER_ARN"
            )
        return self.broker

    async def check_access(self, credentials: AwsKeys | AwsRole) -> AccessCheck:
        """Ask STS who the credentials are. This proves no permission beyond signing in."""
        if isinstance(credentials, AwsRole):
            self.require_broker()
        elif problem := unusable_keys(credentials):
            return AccessCheck.refused(problem)
        return await measured("aws", "check_access", self._ask_sts(credentials))

    async def _ask_sts(self, credentials: AwsKeys | AwsRole) -> AccessCheck:
        try:
            async with asyncio.timeout(TIMING.aws_call_timeout):
                return await _LANES.run(credentials, partial(self._check, credentials))
        except TimeoutError:
            return AccessCheck.unanswered(
                f"AWS did not answer within {TIMING.aws_call_timeout:g} s; try again"
            )

    def _check(self, credentials: AwsKeys | AwsRole) -> AccessCheck:
        from adapters.aws.sts import Sts

        sts = Sts(self._endpoint_url, self._region)
        if isinstance(credentials, AwsRole):
            return sts.check_role(credentials, self.require_broker())
        return sts.check_keys(credentials)

    async def _send(
        self, credentials: AwsKeys | AwsRole, region: str, service: str, method: str, request: Json
    ) -> Json:
        call = _LANES.run(
            (credentials, region),
            lambda: self._load_sessions().call(credentials, region, service, method, request),
        )
        return await measured("aws", f"{service}.{method}", call)

    def _load_sessions(self) -> "Sessions":
        with self._sessions_lock:
            if self._sessions is None:
                from adapters.aws.sessions import Sessions

                self._sessions = Sessions(self._endpoint_url, self.broker, self._region)
            return self._sessions
