"""Why a call to Compute Engine failed, in our own words."""

from google.api_core.exceptions import GoogleAPICallError
from requests import exceptions

from entities.clouds.cloud import AccessCheck
from entities.clouds.gcp_key import GcpKey

_THROTTLED = {"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"}
_SOMETHING_ELSE = "something else answered; check the server's proxy and FLEETGRAPH_GCP_ENDPOINT"


def explain_refusal(error: GoogleAPICallError, key: GcpKey) -> AccessCheck:
    status, project = int(error.code or 0), key.project_id
    # Compute Engine answers 403 to most of these; only the reasons tell them apart.
    reasons = {
        entry.get("reason") for entry in (*error.errors, *error.details) if isinstance(entry, dict)
    }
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


def explain_silence(error: Exception) -> AccessCheck:
    match error:
        case exceptions.SSLError():
            problem = "TLS failed; behind an inspecting proxy, set REQUESTS_CA_BUNDLE on the server"
        case exceptions.Timeout():
            problem = "the request timed out; try again"
        case exceptions.RequestException():
            problem = "the connection failed; check the server's network and proxy"
        case _:
            problem = _SOMETHING_ELSE
    return AccessCheck.unanswered(f"Compute Engine could not be reached: {problem}")
