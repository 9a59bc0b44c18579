"""Google Cloud as a `Cloud`."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.resources import files

from adapters.cloud import Cloud, CloudBucket, CloudSite
from adapters.gcp import catalogue
from adapters.gcp.bucket import StorageApi, StorageBucket
from adapters.gcp.families import boot_disk_type
from adapters.gcp.operations import Journal, Operations
from adapters.gcp.project import ProjectApi
from adapters.gcp.refusals import from_check
from adapters.gcp.region import RegionApi
from adapters.gcp.resources import machines
from adapters.gcp.resources.firewall import set_firewall
from adapters.gcp.resources.inventory import as_resource, take_inventory
from adapters.gcp.resources.load_balancer import balance_over
from adapters.gcp.resources.machines import JOIN_SECRET_KEY, launch
from adapters.gcp.resources.network import assign_address, ensure_network
from adapters.gcp.resources.sweep import sweep
from adapters.gcp.tokens import THREADS, NoToken, TokenSource
from adapters.telemetry.cloud_calls import measured
from entities.charts.chart import RepoCredentials
from entities.clouds.blocks import NOTHING_TO_KEEP
from entities.clouds.cloud import (
    AccessCheck,
    CloudResource,
    Endpoint,
    Firewall,
    Instance,
    MachinePlan,
    Network,
    Owner,
    is_web_address,
)
from entities.clouds.gcp import GCP, GCPSecretCredentials, GCPSecretCredentialsIn
from entities.clouds.gcp_key import GcpKey, parse_gcp_key
from entities.egress import EgressPolicy
from entities.errors import BadInput, StartupError
from entities.records.record import MASK

# Leaves room for the first use, when the SDK takes seconds to load.
DEADLINE_SECONDS = 60.0
MAX_KEYS = 64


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
        self._compute = lru_cache(MAX_KEYS)(
            partial(ProjectApi, tokens=self._tokens, endpoint=self._endpoint)
        )
        self._storage = lru_cache(MAX_KEYS)(
            partial(StorageApi, tokens=self._tokens, endpoint=self._endpoint)
        )

    def bucket(self, key: GcpKey, name: str) -> CloudBucket:
        return StorageBucket(self._storage(key), name)

    def site(self, key: GcpKey, region: str) -> CloudSite:
        compute = self._compute(key)
        return _Site(compute, Operations(compute, self._journal), region)

    def updated_secret(
        self,
        secret_id: str,
        sent: GCPSecretCredentialsIn | None,
        stored: GCPSecretCredentials | None,
        sealed: str,
    ) -> tuple[GCPSecretCredentials, str]:
        if sent and (text := sent.service_account_json) != MASK:
            key = parse_gcp_key(text)
            shown = GCPSecretCredentials(project_id=key.project_id, client_email=key.client_email)
            return shown, text
        if stored is None:
            required = "is required: the text of a service account's key file"
            raise BadInput.at("serviceAccountJSON", NOTHING_TO_KEEP if sent else required)
        return stored, sealed

    def account(self, secret_name: str, stored: GCPSecretCredentials, sealed: str) -> "_Project":
        return _Project(self, parse_gcp_key(sealed))

    def disk_type(self, instance_type: str) -> str:
        return boot_disk_type(instance_type, GCP.disk_type)

    def boot_settings(self, cluster_id: str, node_name: str, region: str) -> dict[str, str]:
        return {"SECRET_NAME": JOIN_SECRET_KEY, "METADATA_URL": "http://169.254.169.254"}

    def provider_id(
        self, account: str | None, zone: str, name: str, instance_id: str
    ) -> str | None:
        return f"gce://{account}/{zone}/{name}" if account else None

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
                return await THREADS.run(key, lambda: self._check_compute(key, token))
        except NoToken as failure:
            return failure.check
        except TimeoutError:
            return AccessCheck.unanswered(
                f"Google Cloud did not answer within {DEADLINE_SECONDS:g} s; try again"
            )

    def _check_compute(self, key: GcpKey, token: str) -> AccessCheck:
        from adapters.gcp.clients import Clients

        return Clients(self._endpoint).check(key, token)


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

    def bucket(self, name: str, region: str | None) -> CloudBucket:
        return self.cloud.bucket(self.key, name)

    async def registry_login(self, host: str) -> RepoCredentials:
        return await self.cloud.registry_login(self.key)


class _Site(RegionApi):
    """Functions that take the `RegionApi` first serve as its methods."""

    regions = catalogue.list_regions
    instance_types = catalogue.list_instance_types
    image = catalogue.find_image
    ensure_network = ensure_network
    give_secret = machines.set_secret
    console_output = machines.console_output
    terminate = machines.terminate
    sweep = sweep

    async def set_firewall(self, owner: Owner, network: Network, firewall: Firewall) -> None:
        await set_firewall(self, owner, firewall)

    async def launch(self, owner: Owner, network: Network, plan: MachinePlan) -> Instance:
        return await launch(self, owner, plan)

    async def instances(self, owner: Owner) -> list[Instance]:
        # One that never ran is left to `launch`, which alone can tell why it fails.
        owned = await machines.owned_instances(self, owner)
        return [machines.as_instance(one) for one in owned.values() if machines.has_started(one)]

    async def withdraw_secret(self, owner: Owner, instance: Instance) -> None:
        await machines.set_secret(self, owner, instance, None)

    async def route_endpoint(
        self, owner: Owner, network: Network, instances: Sequence[Instance]
    ) -> None:
        if network.details["endpoint"] == Endpoint.LOAD_BALANCER:
            await balance_over(self, owner, instances)
        elif network.endpoint:
            await assign_address(self, owner, network.endpoint, instances)

    async def resources(self, installation_id: str, cluster_id: str | None) -> list[CloudResource]:
        inventory = await take_inventory(self, installation_id, cluster_id)
        return [as_resource(self, target, owner) for target, owner in inventory.owned.items()]
