"""What AWS's error codes mean to a reconciler."""

from adapters.aws.resources.tags import Json
from entities.clouds.cloud import CloudError, CloudFailure

_DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
_BAD_CREDENTIALS = {
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "IncompleteSignatureException",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
_BUSY = {
    "ConcurrentModification",
    "EC2ThrottledException",
    "RequestLimitExceeded",
    "RequestResourceCountExceeded",
    "RequestThrottled",
    "RequestTimeout",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
    "TooManyUpdates",
}
_NOT_SIGNED_UP = {"Blocked", "OptInRequired", "PendingVerification"}
_NO_MACHINES = {"SpotMaxPriceTooLow", "UnfulfillableCapacity", "Unsupported"}
_QUOTAS = ("LimitExceeded", "MaxSpotInstanceCountExceeded", "TooManyLoadB", "TooManyTarget")
# The first try took effect and cannot be seen yet, or something is between two states.
_UNSETTLED = {
    "DeleteConflict",
    "DependencyViolation",
    "DuplicateListener",
    "DuplicateLoadBalancerName",
    "DuplicateTargetGroupName",
    "EntityAlreadyExists",
    "IdempotentParameterMismatch",
    "IncorrectInstanceState",
    "IncorrectState",
    "InvalidGroup.Duplicate",
    "InvalidIPAddress.InUse",
    "InvalidInstanceID",
    "InvalidNetworkInterface.InUse",
    "InvalidPermission.Duplicate",
    "InvalidSecurityGroup",
    "InvalidSubnet.Conflict",
    "InvalidTarget",
    "Resource.AlreadyAssociated",
    "ResourceInUse",
    "RouteAlreadyExists",
    "VolumeInUse",
}
_ACTION_PREFIXES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
_LONGEST_QUOTE = 300


class Refusal(CloudError):
    """An error that AWS itself answered with."""

    def __init__(self, failure: CloudFailure, message: str, code: str) -> None:
        super().__init__(failure, message)
        self.code = code

    @property
    def is_missing(self) -> bool:
        return _is_missing(self.code)

    @property
    def is_denied(self) -> bool:
        return self.code in _DENIED


def refusal(service: str, operation: str, region: str, code: str, answer: Json) -> Refusal:
    action = f"{_ACTION_PREFIXES.get(service, service)}:{operation}"
    failure, message = _diagnose(action, region, code, _quote(service, answer))
    return Refusal(failure, message, code)


def _diagnose(action: str, region: str, code: str, quote: str) -> tuple[CloudFailure, str]:
    # This is also EC2's answer for an address that was released and has a new owner.
    is_released = (action, code) == ("ec2:ReleaseAddress", "AuthFailure")
    if code in _BAD_CREDENTIALS and not is_released:
        return CloudFailure.CREDENTIALS, (
            f"AWS refused the credentials in {region} ({code}); put a working key or role in the "
            "provider secret, and check that the account has enabled the region"
        )
    if code in _DENIED:
        return CloudFailure.PERMISSION, (
            f"the credentials may not do {action} in {region}; give them the policy of the "
            "provider secret's CloudFormation stack"
        )
    if code in _BUSY:
        return CloudFailure.TRANSIENT, f"AWS is throttling {action}; it will be tried again"
    refused = f"AWS refused {action} in {region} with {code}{quote}"
    if code in _NOT_SIGNED_UP or code.startswith("AuthFailure."):
        return CloudFailure.PERMISSION, f"{refused}; the account's owner must settle this with AWS"
    if code in _NO_MACHINES or code.startswith("Insufficient"):
        return CloudFailure.CAPACITY, f"{refused}; wait, or choose another zone or instance type"
    if any(part in code for part in _QUOTAS):
        return CloudFailure.CAPACITY, f"{refused}; free some, or raise the quota in Service Quotas"
    if code in _UNSETTLED or _is_missing(code) or is_released:
        return CloudFailure.PENDING, f"waiting for AWS to be ready for {action} ({code})"
    return CloudFailure.INVALID, f"{refused}; correct the cluster's or the pool's settings"


def _is_missing(code: str) -> bool:
    return code.endswith("NotFound") or code in ("NoSuchEntity", "InvalidResourceId")


def _quote(service: str, answer: Json) -> str:
    # SSM's messages can repeat a parameter's value.
    if service not in ("ec2", "elbv2"):
        return ""
    message = " ".join(str(answer.get("Error", {}).get("Message") or "").split())
    return f" ({message[:_LONGEST_QUOTE].rstrip('.')})" if message else ""
