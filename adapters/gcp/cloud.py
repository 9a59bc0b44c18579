"""The event loop's side of Google Cloud."""

import asyncio
from functools import lru_cache

from adapters.cloud_site import CloudSite
from adapters.gcp.operations import Journal, Operations
from adapters.gcp.refusals import from_check
from adapters.gcp.region import RegionApi
from adapters.gcp.session import Session
from adapters.gcp.site import GcpSite
from adapters.gcp.threads import off_loop
from adapters.gcp.tokens import NoToken, TokenSource
from adapters.telemetry.cloud_calls import measured
from entities.charts.chart import RepoCredentials
from entities.clouds.credentials import AccessCheck, GcpKey, is_web_address
from entities.egress import EgressPolicy
from entities.errors import StartupError

# Leaves room for the first use, when the SDK takes seconds to load.
DEADLINE_SECONDS = 60.0
MAX_SESSIONS = 64


class GcpCloud:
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

    def _open_session(self, key: GcpKey) -> Session:
        return Session(key, self._tokens, self._endpoint)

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
