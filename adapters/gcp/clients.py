"""The SDK's clients, taking and giving the documents of the REST reference.

Everything here blocks, and importing it takes seconds.
"""

from functools import cache
from typing import Any, get_args, get_type_hints

from google.api_core.exceptions import GoogleAPICallError
from google.cloud import compute_v1
from google.protobuf import json_format  # type: ignore[import-untyped, unused-ignore]
from requests import RequestException

from adapters.gcp.compute import GOOGLE_ENDPOINT, AccessToken
from adapters.gcp.failures import explain_silence
from adapters.gcp.refusals import from_check, refusal
from entities.base import Document
from entities.clouds.cloud import CloudError

TIMEOUT_SECONDS = 30.0


class Clients:
    """Those of one key."""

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
        # The SDK raises AttributeError on an error body that is JSON but not Google's.
        except (RequestException, json_format.ParseError, UnicodeError, AttributeError) as error:
            raise from_check(explain_silence(error)) from None
        if method.startswith("list"):
            answer = next(answer.pages)
        document: Document = json_format.MessageToDict(type(answer).pb(answer))
        return document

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


def _explain(error: GoogleAPICallError, action: str) -> CloudError:
    status = int(error.code or 0)
    entries = [entry for entry in (*error.errors, *error.details) if isinstance(entry, dict)]
    reasons = {str(entry["reason"]) for entry in entries if "reason" in entry}
    # A proxy's 404 must never pass for a resource that is gone.
    if not reasons and status not in (401, 429) and status < 500:
        return from_check(explain_silence(error))
    said = next((str(entry["message"]) for entry in entries if "message" in entry), "")
    return refusal(status, reasons, said, action)
