"""Clients and assumed roles, kept for reuse. Everything here blocks."""

import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError
from cachetools import TTLCache

from adapters.aws.clients import new_client
from adapters.aws.failures import (
    FAILURES,
    error_code,
    explain_failure,
    explain_keys_failure,
    explain_role_failure,
)
from adapters.aws.refusals import Refusal, refusal
from adapters.aws.resources.tags import Json
from entities.clouds.aws.provider import AWS
from entities.clouds.aws.secret import AwsBroker, AwsKeys, AwsRole
from entities.clouds.bucket import MAX_OBJECT_BYTES
from entities.clouds.cloud import AccessCheck, CloudError, CloudFailure

MOST_CLIENTS = 256
MOST_ROLES = 256
_SESSION_SECONDS, _SHORTEST_SESSION_SECONDS = 3600, 900
_RENEW_AFTER_SECONDS = 900

# The SDK would repeat a CreateVpc whose answer was lost, and so make two.
_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    max_pool_connections=16,
    retries={"mode": "standard", "total_max_attempts": 1},
)
_STS_CONFIG = Config(
    connect_timeout=4, read_timeout=8, retries={"mode": "standard", "total_max_attempts": 2}
)


@dataclass(frozen=True)
class _Signer:
    keys: AwsKeys
    token: str | None = field(default=None, repr=False)


class Sessions:
    def __init__(self, endpoint_url: str | None, broker: AwsBroker | None) -> None:
        self._endpoint_url = endpoint_url
        self._broker = broker
        self._client = lru_cache(MOST_CLIENTS)(self._new_client)
        self._roles = TTLCache[AwsRole, _Signer, float](MOST_ROLES, _RENEW_AFTER_SECONDS, time.time)
        self._lock = threading.Lock()

    def call(
        self,
        credentials: AwsKeys | AwsRole,
        region: str,
        service: str,
        method: str,
        parameters: Json,
    ) -> Json:
        """The answer, with all its pages joined."""
        signer = self._signer(credentials)
        try:
            client = self._client(signer, service, region)
            if client.can_paginate(method):
                return dict(client.get_paginator(method).paginate(**parameters).build_full_result())
            answer = dict(getattr(client, method)(**parameters))
            return _with_body_read(answer) if method == "get_object" else answer
        except FAILURES as error:
            problem = _translate(error, service, region)
        if isinstance(credentials, AwsRole) and problem.failure is CloudFailure.CREDENTIALS:
            with self._lock:
                self._roles.pop(credentials, None)
        raise problem

    def check(self, credentials: AwsKeys | AwsRole) -> AccessCheck:
        """Ask STS afresh. A role needs the broker."""
        if isinstance(credentials, AwsKeys):
            try:
                with self._sts(credentials) as sts:
                    return AccessCheck(ok=True, identity=sts.get_caller_identity()["Arn"])
            except FAILURES as error:
                return explain_keys_failure(error)
        assert self._broker
        try:
            assumed = self._assume_role(credentials, self._broker, _SHORTEST_SESSION_SECONDS)
            return AccessCheck(ok=True, identity=assumed["AssumedRoleUser"]["Arn"])
        except FAILURES as error:
            return explain_role_failure(error, credentials, self._broker)

    def _sts(self, keys: AwsKeys) -> closing[Any]:
        return closing(
            new_client("sts", keys, None, AWS.default_region, self._endpoint_url, _STS_CONFIG)
        )

    def _assume_role(self, role: AwsRole, broker: AwsBroker, seconds: int) -> Any:
        with self._sts(broker.keys) as sts:
            return sts.assume_role(
                RoleArn=role.role_arn,
                ExternalId=role.external_id,
                RoleSessionName="fleetgraph",
                DurationSeconds=seconds,
            )

    def _new_client(self, signer: _Signer, service: str, region: str) -> Any:
        client = new_client(service, signer.keys, signer.token, region, self._endpoint_url, _CONFIG)
        client.meta.events.register("after-call", _require_request_id)
        return client

    def _signer(self, credentials: AwsKeys | AwsRole) -> _Signer:
        if isinstance(credentials, AwsKeys):
            return _Signer(credentials)
        with self._lock:
            signer = self._roles.get(credentials)
        if signer is None:
            signer = self._assume(credentials)
            with self._lock:
                self._roles[credentials] = signer
        return signer

    def _assume(self, role: AwsRole) -> _Signer:
        if self._broker is None:
            raise Refusal(
                CloudFailure.CREDENTIALS,
                "this server has no identity to assume roles with; use secret_keys, or have its "
                "operator set FLEETGRAPH_AWS_BROKER_ACCESS_KEY, _SECRET_KEY and _ARN",
                "",
            )
        try:
            issued = self._assume_role(role, self._broker, _SESSION_SECONDS)["Credentials"]
            keys = AwsKeys(issued["AccessKeyId"], issued["SecretAccessKey"])
            return _Signer(keys, issued["SessionToken"])
        except FAILURES as error:
            check = explain_role_failure(error, role, self._broker)
        failure = CloudFailure.TRANSIENT if check.retryable else CloudFailure.CREDENTIALS
        raise Refusal(failure, str(check.reason), "")


def _with_body_read(answer: Json) -> Json:
    """The body is None if it is larger than any that we write."""
    with closing(answer["Body"]) as body:
        fits = answer["ContentLength"] <= MAX_OBJECT_BYTES
        return answer | {"Body": body.read() if fits else None}


def _require_request_id(http_response: Any, parsed: Json, **_: Any) -> None:
    """The SDK reads a proxy's welcome page as an empty list, which would end a sweep early."""
    has_id = (
        parsed["ResponseMetadata"].get("RequestId") or "x-amzn-requestid" in http_response.headers
    )
    if http_response.status_code < 300 and not has_id:
        raise ResponseParserError("the answer has no request id")


def _translate(error: Exception, service: str, region: str) -> CloudError:
    """A `Refusal` if the call surely had no effect."""
    if isinstance(error, exceptions.ParamValidationError):
        message = "a setting is empty or of the wrong form for AWS; check the cluster or the pool"
        return Refusal(CloudFailure.INVALID, message, "")
    reason = str(explain_failure(error).reason)
    if isinstance(error, exceptions.EndpointConnectionError | exceptions.ConnectTimeoutError):
        return Refusal(CloudFailure.TRANSIENT, reason, "")
    code = error_code(error)
    if not isinstance(error, exceptions.ClientError) or not code:
        return CloudError(CloudFailure.TRANSIENT, reason)
    if code == "RequestExpired":
        return Refusal(CloudFailure.TRANSIENT, reason, code)
    refused = refusal(service, error.operation_name, region, code, dict(error.response))
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    # EC2 reports throttling and a lack of capacity as server errors too.
    if refused.failure is CloudFailure.INVALID and (status >= 500 or status == 429):
        return CloudError(CloudFailure.TRANSIENT, reason)
    return refused
