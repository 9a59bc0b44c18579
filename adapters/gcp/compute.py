"""Calls to Compute Engine. Everything here blocks, and importing it takes seconds."""

from google.api_core.exceptions import GoogleAPICallError
from google.auth.credentials import Credentials
from google.cloud.compute_v1 import ListRegionsRequest, RegionsClient
from google.protobuf.json_format import ParseError  # type: ignore[import-untyped, unused-ignore]
from requests import RequestException

from adapters.gcp.failures import explain_refusal, explain_silence
from entities.clouds.cloud import AccessCheck
from entities.clouds.gcp_key import GcpKey

GOOGLE_ENDPOINT = "https://compute.googleapis.com"
_TIMEOUT_SECONDS = 10.0


class AccessToken(Credentials):
    """All that the SDK learns of a key, so it has nothing to look up or renew by itself."""

    def __init__(self, token: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.token = token

    def refresh(self, request: object) -> None:
        """Keep the token: the SDK then reports the 401 that made it ask."""


def check_compute(key: GcpKey, token: str, endpoint: str | None) -> AccessCheck:
    request = ListRegionsRequest(project=key.project_id, max_results=1)
    # With a ready transport, the environment can change neither the host nor the identity.
    transport = RegionsClient.get_transport_class("rest")(
        host=endpoint or GOOGLE_ENDPOINT, credentials=AccessToken(token)
    )
    try:
        with RegionsClient(transport=transport) as regions:
            regions.list(request, retry=None, timeout=_TIMEOUT_SECONDS)
    except GoogleAPICallError as error:
        return explain_refusal(error, key)
    # The SDK raises AttributeError on an error body that is JSON but not Google's.
    except (RequestException, ParseError, UnicodeError, AttributeError) as error:
        return explain_silence(error)
    return AccessCheck(ok=True, identity=key.client_email)
