"""What a refused request or a failed operation means to a reconciler."""

import re
from collections.abc import Iterator, Set
from contextlib import contextmanager

from entities.base import Document
from entities.clouds.cloud import AccessCheck, CloudError, CloudFailure
from entities.quoted_secrets import without_secrets

_MAX_QUOTE = 400
_THROTTLED = {"ratelimitexceeded", "userratelimitexceeded", "resourceoperationrateexceeded"}
_QUOTA = {"quotaexceeded", "limitexceeded"}
_NO_STOCK = ("zoneresourcepoolexhausted", "resourcepoolexhausted", "ipspaceexhausted")
_CHANGING = {"resourcenotready", "conditionnotmet", "alreadyexists", "resourcealreadyexists"}
_IN_USE = "resourceinusebyanotherresource"


class Refusal(CloudError):
    """An error response from Compute Engine, as opposed to a network failure."""

    def __init__(self, failure: CloudFailure, message: str, status: int) -> None:
        super().__init__(failure, message)
        self.status = status


@contextmanager
def never_quoting(secret: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refused:
        message = without_secrets(str(refused), [secret])
        raise Refusal(refused.failure, message, refused.status) from None


def pending(message: str) -> CloudError:
    return CloudError(CloudFailure.PENDING, message)


def is_pending(error: BaseException) -> bool:
    return isinstance(error, CloudError) and error.failure is CloudFailure.PENDING


def is_under_way(error: CloudError) -> bool:
    """Whether a write was accepted, and has only not ended yet."""
    return is_pending(error) and not isinstance(error, Refusal)


def from_check(check: AccessCheck) -> CloudError:
    failure = CloudFailure.TRANSIENT if check.retryable else CloudFailure.CREDENTIALS
    return CloudError(failure, check.reason or "Google Cloud refused the key")


def from_operation(operation: Document, action: str) -> Refusal:
    errors = operation["error"].get("errors", [])
    codes = {error.get("code", "") for error in errors}
    said = " ".join(error.get("message", "") for error in errors)
    return refusal(operation.get("httpErrorStatusCode", 400), codes, said, action)


def refusal(status: int, reasons: Set[str], said: str, action: str) -> Refusal:
    # Requests are refused with `quotaExceeded`, and operations fail with `QUOTA_EXCEEDED`.
    codes = {reason.replace("_", "").lower() for reason in reasons}
    failure, remedy = _classify(status, codes, said)
    message = f"Compute Engine refused {action}: {quotable(said) or f'HTTP {status}'}; {remedy}"
    return Refusal(failure, message, status)


def _classify(status: int, codes: Set[str], said: str) -> tuple[CloudFailure, str]:
    if codes & _THROTTLED:
        return CloudFailure.TRANSIENT, "requests are being throttled, and will be repeated"
    if codes & _QUOTA:
        return CloudFailure.CAPACITY, "raise the project's quota, or free some of it"
    # A zone without stock answers 503, like an outage.
    if any(code.startswith(_NO_STOCK) for code in codes):
        return CloudFailure.CAPACITY, "wait, or choose another zone or machine type"
    if status == 429 or status >= 500:
        return CloudFailure.TRANSIENT, "the request will be repeated"
    if _IN_USE in codes:
        return CloudFailure.PENDING, "what uses it must be deleted first"
    # A violated policy has the same code as a stale fingerprint.
    if "constraints/" in said:
        return CloudFailure.PERMISSION, "exempt the project from this organization policy"
    if codes & _CHANGING:
        return CloudFailure.PENDING, "it is still changing"
    return _classify_lasting(status, codes)


def _classify_lasting(status: int, codes: Set[str]) -> tuple[CloudFailure, str]:
    if codes & {"accessnotconfigured", "servicedisabled", "billingdisabled", "consumerinvalid"}:
        return CloudFailure.PERMISSION, "the project needs billing and the Compute Engine API"
    if status == 403:
        return CloudFailure.PERMISSION, "grant the role that `fleetgraph gcp-role` prints"
    if status == 404:
        return CloudFailure.INVALID, "check that it exists"
    return CloudFailure.INVALID, "correct the cluster's or the pool's settings"


def quotable(said: str) -> str:
    # A complaint about a field quotes its value, and metadata holds the join secret.
    if re.search(r"field '[^']*(metadata|items)", said, re.IGNORECASE):
        return "the machine's metadata is not valid"
    return re.sub(r"[^!-~]+", " ", said)[:_MAX_QUOTE].strip(" .")
