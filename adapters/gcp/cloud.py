"""Google Cloud as a `Cloud`."""

import asyncio
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files

from adapters.cloud import Cloud, CloudSite
from adapters.gcp.families import boot_disk_type
from adapters.gcp.operations import Journal, Operations
from adapters.gcp.refusals import from_check
from adapters.gcp.region import RegionApi
from adapters.gcp.resources.machines import JOIN_SECRET_KEY
from adapters.gcp.session import GcpClient
from adapters.gcp.site import GcpSite
from adapters.gcp.threads import off_loop
from adapters.gcp.tokens import NoToken, TokenSource
from adapters.telemetry.cloud_calls import measured
from entities.charts.chart import RepoCredentials
from entities.clouds.blocks import NOTHING_TO_KEEP
from entities.clouds.cloud import AccessCheck, is_web_address
from entities.clouds.gcp import GCP, GCPSecretCredentials, GCPSecretCredentialsIn
from entities.clouds.gcp_key import GcpKey, parse_gcp_key
from entities.egress import EgressPolicy
from entities.errors import BadInput, StartupError
from entities.records.record import MASK

# Leaves room for the first use, when the SDK takes seconds to load.
DEADLINE_SECONDS = 60.0
MAX_SESSIONS = 64


def role_definition() -> str:
    """The custom IAM role with every permission that the server uses, for `gcloud iam roles`."""
    return files("adapters.gcp").joinpath("role.yaml").read_text(encoding="utf-8")


class GcpCloud(Cloud):
    provider = GCP
    fetch_secret_script = files("adapters.gcp").joinpath("fetch_secret.sh").read_text()

    def __init__(self, endpoint: str | None, policy: EgressPolicy) -> None:
        if endpoint and not is_web_address(endpoint):
            raise StartupError(
                "FLEETGRAPH_GCP_ENDPOINT must be an http or https URL without a user name"
            )
        self._endpoint = endpoint.rstrip("/") if endpoint else None
        self._tokens = TokenSource(self._endpoint, policy)
        self._journal = Journal()
        # Keys are equal only if their private keys are, so nobody borrows another's token.
        self._session = lru_cache(MAX_SESSIONS)(self._open_session)

    def site(self, key: GcpKey, region: str) -> CloudSite:
        session = self._session(key)
        return GcpSite(RegionApi(session, Operations(session, self._journal), region))

    def _open_session(self, key: GcpKey) -> GcpClient:
        return GcpClient(key, self._tokens, self._endpoint)

    def updated_secret(
        self,
        secret_id: str,
        sent: GCPSecretCredentialsIn | None,
        stored: GCPSecretCredentials | None,
        sealed: str,
    ) -> tuple[GCPSecretCredentials, str]:
        if sent and (text := sent.service_account_json) != MASK:
            key = parse_gcp_key(text)
            return GCPSecretCredentials(
                project_id=key.project_id, client_email=key.client_email
            ), text
        if stored is None:
            required = "is required: the text of a service account's key file"
            raise BadInput.at("serviceAccountJSON", NOTHING_TO_KEEP if sent else required)
        return stored, sealed

    def account(self, secret_name: str, stored: GCPSecretCredentials, sealed: str) -> "_Project":
        return _Project(self, parse_gcp_key(sealed))

    def worker_disk_type(self, instance_type: str) -> str:
        return boot_disk_type(instance_type, GCP.disk_type)

    def boot_settings(self, cluster_id: str, node_name: str, region: str) -> dict[str, str]:
        return {"SECRET_NAME": JOIN_SECRET_KEY, "METADATA_URL": "http://169.254.169.254"}

    def provider_id(
        self, account_id: str | None, zone: str, name: str, instance_id: str | None
    ) -> str | None:
        return f"gce://{account_id}/{zone}/{name}" if account_id else None

    async def registry_login(self, key: GcpKey) -> RepoCredentials:
        """For reading from Artifact Registry, for an hour. Raises `CloudError`."""
        try:
            fetch = self._tokens.fetch(key, "devstorage.read_only")
            token = await measured("gcp", "registry_login", fetch)
        except NoToken as failure:
            raise from_check(failure.check) from None
        return RepoCredentials("oauth2accesstoken", token, is_confined=True)

    async def check_access(self, key: GcpKey) -> AccessCheck:
        """Sign in with the key and list one Compute Engine region of its project."""
        return await measured("gcp", "check_access", self._ask_compute(key))

    async def _ask_compute(self, key: GcpKey) -> AccessCheck:
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                token = await self._tokens.fetch(key)
                return await off_loop(key, lambda: self._check_compute(key, token))
        except NoToken as failure:
            return failure.check
        except TimeoutError:
            return AccessCheck.unanswered(
                f"Google Cloud did not answer within {DEADLINE_SECONDS:g} s; try again"
            )

    def _check_compute(self, key: GcpKey, token: str) -> AccessCheck:
        from adapters.gcp.compute import check_compute

        return check_compute(key, token, self._endpoint)


@dataclass(frozen=True)
class _Project:
    cloud: GcpCloud
    key: GcpKey

    async def check(self) -> AccessCheck:
        return await self.cloud.check_access(self.key)

    async def id(self) -> str:
        return self.key.project_id

    def site(self, region: str) -> CloudSite:
        return self.cloud.site(self.key, region)

    async def registry_login(self, host: str) -> RepoCredentials:
        return await self.cloud.registry_login(self.key)
