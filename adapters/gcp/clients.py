"""The SDK's clients, taking and giving the documents of the REST reference.

Everything here blocks, and importing it takes seconds.
"""

from functools import cache
from typing import Any, get_args, get_type_hints

from google.api_core.exceptions import GoogleAPICallError
from google.auth.credentials import Credentials
from google.cloud import compute_v1
from google.protobuf import json_format  # type: ignore[import-untyped, unused-ignore]
from requests import RequestException, exceptions

from adapters.gcp.refusals import from_check, refusal
from entities.base import Document
from entities.clouds.cloud import AccessCheck, CloudError
from entities.clouds.gcp_key import GcpKey

GOOGLE_ENDPOINT = "https://compute.googleapis.com"
TIMEOUT_SECONDS, _CHECK_SECONDS = 30.0, 10.0
# The SDK raises AttributeError on an error body that is JSON but not Google's.
_UNANSWERED = (RequestException, json_format.ParseError, UnicodeError, AttributeError)
_THROTTLED = {"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"}
_SOMETHING_ELSE = "something else answered; check the server's proxy and FLEETGRAPH_GCP_ENDPOINT"


class AccessToken(Credentials):
    """The SDK gets only this token, so it never looks up or renews credentials itself."""

    def __init__(self, token: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.token = token

    def refresh(self, request: object) -> None:
        """Keep the token: the SDK then reports the 401 that made it ask."""


class Clients:
    """The SDK clients for one service account key."""

    def __init__(self, endpoint: str | None) -> None:
        self._host = endpoint or GOOGLE_ENDPOINT
        self._credentials = AccessToken("")
        self._clients: dict[str, Any] = {}

    def call(
        self, token: str, service: str, method: str, parameters: Document, body: Document | None
    ) -> Document:
        """One request; of a list, one page."""
        self._credentials.token = token
        client = self._client(service)
        name, request_type = _signature(client.__class__, method)
        request = _request(request_type, parameters, body)
        try:
            answer = getattr(client, name)(request, retry=None, timeout=TIMEOUT_SECONDS)
        except GoogleAPICallError as error:
            raise _explain(error, f"{service}.{method}") from None
        except _UNANSWERED as error:
            raise from_check(explain_silence(error)) from None
        if method.startswith("list"):
            answer = next(answer.pages)
        document: Document = json_format.MessageToDict(type(answer).pb(answer))
        return document

    def check(self, key: GcpKey, token: str) -> AccessCheck:
        """List one region. The client is closed afterwards, so call this on a new instance."""
        self._credentials.token = token
        request = compute_v1.ListRegionsRequest(project=key.project_id, max_results=1)
        try:
            with self._client("regions") as regions:
                regions.list(request, retry=None, timeout=_CHECK_SECONDS)
        except GoogleAPICallError as error:
            return explain_refusal(error, key)
        except _UNANSWERED as error:
            return explain_silence(error)
        return AccessCheck(ok=True, identity=key.client_email)

    def _client(self, service: str) -> Any:
        if service not in self._clients:
            client_type = getattr(compute_v1, f"{service[0].upper()}{service[1:]}Client")
            # With a ready transport, the environment can change neither the host nor the identity.
            transport = client_type.get_transport_class("rest")(
                host=self._host, credentials=self._credentials
            )
            self._clients[service] = client_type(transport=transport)
        return self._clients[service]


@cache
def _signature(client_type: type, method: str) -> tuple[str, Any]:
    name = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in method)
    # The other form of a write polls Google's own host, whatever the endpoint is.
    if hasattr(client_type, f"{name}_unary"):
        name += "_unary"
    return name, get_args(get_type_hints(getattr(client_type, name))["request"])[0]


def _request(request_type: Any, parameters: Document, body: Document | None) -> Any:
    if body is not None:
        field = next(name for name in request_type.meta.fields if name.endswith("_resource"))
        parameters = parameters | {field: body}
    return request_type.wrap(json_format.ParseDict(parameters, request_type.pb()()))


def _entries(error: GoogleAPICallError) -> list[Document]:
    return [entry for entry in (*error.errors, *error.details) if isinstance(entry, dict)]


def _explain(error: GoogleAPICallError, action: str) -> CloudError:
    status = int(error.code or 0)
    entries = _entries(error)
    reasons = {str(entry["reason"]) for entry in entries if "reason" in entry}
    # A proxy's 404 must not be mistaken for a deleted resource.
    if not reasons and status not in (401, 429) and status < 500:
        return from_check(explain_silence(error))
    said = next((str(entry["message"]) for entry in entries if "message" in entry), "")
    return refusal(status, reasons, said, action)


def explain_refusal(error: GoogleAPICallError, key: GcpKey) -> AccessCheck:
    status, project = int(error.code or 0), key.project_id
    # Compute Engine answers 403 to most of these; only the reasons tell them apart.
    reasons = {entry.get("reason") for entry in _entries(error)}
    if status == 429 or reasons & _THROTTLED:
        return AccessCheck.unanswered("Compute Engine is throttling requests; try again shortly")
    if status >= 500:
        return AccessCheck.unanswered(
            f"Compute Engine is unavailable (HTTP {status}); try again shortly"
        )
    if status == 401:
        return AccessCheck.refused(
            "Compute Engine did not accept the key's token: the key is revoked or invalid, or its "
            "service account is disabled; create a new key"
        )
    if not reasons:
        return AccessCheck.unanswered(f"Compute Engine could not be reached: {_SOMETHING_ELSE}")
    if status == 404 or "CONSUMER_INVALID" in reasons:
        return AccessCheck.refused(
            f"the project {project} was not found; restore it, or use a key of another project"
        )
    if "BILLING_DISABLED" in reasons:
        return AccessCheck.refused(
            f"billing is off in the project {project}; link a billing account to it"
        )
    if reasons & {"SERVICE_DISABLED", "accessNotConfigured"}:
        return AccessCheck.refused(
            f"the Compute Engine API is disabled in the project {project}; run "
            f"`gcloud services enable compute.googleapis.com --project {project}`"
        )
    if status == 403:
        return AccessCheck.refused(
            f"{key.client_email} lacks the permission compute.regions.list in the project "
            f"{project}; grant it the role that `fleetgraph gcp-role` prints"
        )
    return AccessCheck.refused(
        f"Compute Engine refused the request (HTTP {status}); check the key's project_id"
    )


def explain_silence(error: Exception, service: str = "Compute Engine") -> AccessCheck:
    match error:
        case exceptions.SSLError():
            problem = "TLS failed; behind an inspecting proxy, set REQUESTS_CA_BUNDLE on the server"
        case exceptions.Timeout():
            problem = "the request timed out; try again"
        case exceptions.RequestException():
            problem = "the connection failed; check the server's network and proxy"
        case _:
            problem = _SOMETHING_ELSE
    return AccessCheck.unanswered(f"{service} could not be reached: {problem}")
