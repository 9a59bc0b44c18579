"""Why a call to AWS failed, in our own words: AWS's messages can quote the signed request."""

import re

from botocore import exceptions
from botocore.parsers import ResponseParserError

from entities.clouds.aws.secret import AwsBroker, AwsRole
from entities.clouds.cloud import AccessCheck

# The last two are what a success from something other than AWS turns into.
FAILURES = (exceptions.BotoCoreError, exceptions.ClientError, ResponseParserError, KeyError)

_UNKNOWN_KEY = {"InvalidClientTokenId", "InvalidAccessKeyId", "IncompleteSignature"}
_WRONG_SECRET = "SignatureDoesNotMatch"
_THROTTLED = {"Throttling", "ThrottlingException", "RequestLimitExceeded"}
_SKEWED = {"RequestExpired", "RequestTimeTooSkewed", "RequestInTheFuture"}
_SKEWED_SIGNATURE = ("Signature expired", "Signature not yet current")


def explain_keys_failure(error: Exception) -> AccessCheck:
    code = error_code(error)
    if code in _UNKNOWN_KEY:
        return AccessCheck.refused(
            "AWS does not know this access key; check that it is an IAM user's active key, not a "
            "temporary one (a new key takes a few seconds to work)"
        )
    if code == _WRONG_SECRET:
        return AccessCheck.refused(
            "the secret key does not belong to this access key; copy it again or create a new key"
        )
    return explain_failure(error)


def explain_role_failure(error: Exception, role: AwsRole, broker: AwsBroker) -> AccessCheck:
    code = error_code(error)
    if code in _UNKNOWN_KEY or code == _WRONG_SECRET:
        return AccessCheck.refused(
            "AWS refused this server's own broker key; its operator must correct "
            "FLEETGRAPH_AWS_BROKER_ACCESS_KEY and FLEETGRAPH_AWS_BROKER_SECRET_KEY"
        )
    if code == "AccessDenied":
        # AWS gives the same answer for all of these, on purpose.
        return AccessCheck.refused(
            f"AWS did not let the server assume {role.role_arn}; the role must exist and trust "
            f"{broker.arn} with this secret's external id, as the CloudFormation stack sets up, "
            "and that identity must be allowed sts:AssumeRole"
        )
    if code == "ValidationError" or isinstance(error, exceptions.ParamValidationError):
        return AccessCheck.refused(
            "the role's ARN or external id is malformed; create the secret again"
        )
    return explain_failure(error)


def error_code(error: Exception) -> str:
    if not isinstance(error, exceptions.ClientError):
        return ""
    details = error.response.get("Error", {})
    if str(details.get("Message")).startswith(_SKEWED_SIGNATURE):
        return "RequestExpired"
    code = str(details.get("Code") or "")
    return code if re.fullmatch(r"[A-Za-z][A-Za-z0-9.]{0,63}", code) else ""


def explain_failure(error: Exception) -> AccessCheck:
    if not isinstance(error, exceptions.ClientError):
        return AccessCheck.unanswered(f"AWS could not be reached: {_network_problem(error)}")
    code = error_code(error)
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if code in _SKEWED:
        return AccessCheck.refused(
            "the server's clock is too far from AWS's; its operator must synchronise it"
        )
    if code in _THROTTLED or status == 429:
        return AccessCheck.unanswered("AWS is throttling requests; try again shortly")
    if status >= 500:
        return AccessCheck.unanswered(f"AWS is unavailable (HTTP {status}); try again shortly")
    if not code:
        return AccessCheck.unanswered(
            f"AWS could not be reached: something else answered (HTTP {status}); check the "
            "server's proxy and AWS_ENDPOINT_URL"
        )
    return AccessCheck.refused(
        f"AWS refused the request with {code}; look that code up in the STS API reference"
    )


def _network_problem(error: Exception) -> str:
    match error:
        case exceptions.SSLError():
            return "TLS failed; behind an inspecting proxy, set AWS_CA_BUNDLE on the server"
        case exceptions.ProxyConnectionError():
            return "the proxy failed; check the server's HTTPS_PROXY"
        case exceptions.ConnectTimeoutError() | exceptions.ReadTimeoutError():
            return "the request timed out; try again"
        case ResponseParserError() | KeyError():
            return "something else answered; check the server's proxy and AWS_ENDPOINT_URL"
        case _:
            return "the connection failed; check the server's network and AWS_ENDPOINT_URL"
