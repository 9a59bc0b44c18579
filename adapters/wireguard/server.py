"""The fleetgraph server, as a gateway sees it."""

import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

import httpx
from pydantic import ValidationError

from adapters.system.tls_trust import accepting_private_cas
from entities.base import Model
from entities.errors import Conflict, Forbidden, StartupError, Unauthenticated, Unavailable
from entities.names import some_of
from entities.validation import violations_of
from entities.vpns.gateway_protocol import GatewayReport

P = TypeVar("P", bound=Model)

_TIMEOUT = httpx.Timeout(10, connect=3)
_LONGEST_ASKED_PAUSE = 60
_REFUSALS = {each.code: each for each in (Unauthenticated, Forbidden, Conflict)}
LOCAL_HOSTS = ("127.0.0.1", "::1", "localhost")


class GatewayServer(Generic[P]):
    """Whatever is not fleetgraph's own refusal, such as a proxy's 401, counts as `Unavailable`."""

    def __init__(
        self, url: str, credential: str, tls: Callable[[], ssl.SSLContext | None], plan: type[P]
    ) -> None:
        self._url, self._credential, self._tls, self._plan = url, credential, tls, plan
        self._version = ""
        self._quiet_until, self._why_quiet = 0.0, ""
        """After a refusal with `Retry-After`, calls fail alike without being sent."""
        self._http = self._client()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def new_plan(self) -> P | None:
        """None if it is still the one last returned."""
        known = {"If-None-Match": self._version} if self._version else {}
        response = await self._send(self._http.build_request("GET", self._url, headers=known))
        if known and response.status_code == httpx.codes.NOT_MODIFIED:
            return None
        try:
            plan = self._plan.model_validate_json(response.content)
        except ValidationError as error:
            faults = some_of([f"{each.path} {each.message}" for each in violations_of(error)], 3)
            raise Unavailable(f"{self._url} sent a plan that is not valid: {faults!r}") from None
        self._version = response.headers.get("etag", "")
        return plan

    async def report(self, report: GatewayReport) -> None:
        body = report.model_dump(mode="json", exclude_none=True)
        await self._send(self._http.build_request("POST", self._url, json=body))

    def _client(self) -> httpx.AsyncClient:
        trust_env = httpx.URL(self._url).host not in LOCAL_HOSTS
        tls = self._tls() or accepting_private_cas(httpx.create_ssl_context(trust_env=trust_env))
        return httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._credential}"},
            verify=tls,
            timeout=_TIMEOUT,
            trust_env=trust_env,
        )

    async def _send(self, request: httpx.Request) -> httpx.Response:
        if time.monotonic() < self._quiet_until:
            raise Unavailable(self._why_quiet)
        try:
            response = await self._http.send(request)
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                cause += ". If a private CA signed its certificate, name that in FLEETGRAPH_CA_FILE"
                # The certificate and its CA file may both have been renewed.
                with suppress(StartupError):
                    self._http = self._client()
            raise Unavailable(f"Cannot reach {self._url}: {cause}.") from None
        if response.is_success or response.status_code == httpx.codes.NOT_MODIFIED:
            return response
        try:
            (entry,) = response.json()["errors"]
            refusal = _REFUSALS.get(entry["extensions"]["code"], Unavailable)(entry["message"])
        except (ValueError, KeyError, TypeError):
            refusal = Unavailable(f"{self._url} answered {response.status_code}.")
        if (asked := response.headers.get("retry-after", "")).isdecimal():
            self._quiet_until = time.monotonic() + min(float(asked), _LONGEST_ASKED_PAUSE)
            self._why_quiet = str(refusal)
        raise refusal
