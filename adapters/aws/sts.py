"""Checks of credentials against STS. Everything here blocks."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from adapters.aws.clients import open_client
from adapters.aws.failures import FAILURES, explain_keys_failure, explain_role_failure
from entities.clouds.aws import AwsBroker, AwsKeys, AwsRole
from entities.clouds.cloud import AccessCheck

_SHORTEST_SESSION_SECONDS = 900


@dataclass(frozen=True)
class Sts:
    endpoint_url: str | None
    region: str

    def check_keys(self, keys: AwsKeys) -> AccessCheck:
        try:
            with self._client(keys) as sts:
                return AccessCheck(ok=True, identity=sts.get_caller_identity()["Arn"])
        except FAILURES as error:
            return explain_keys_failure(error)

    def check_role(self, role: AwsRole, broker: AwsBroker) -> AccessCheck:
        try:
            with self._client(broker.keys) as sts:
                assumed = sts.assume_role(
                    RoleArn=role.role_arn,
                    ExternalId=role.external_id,
                    RoleSessionName="fleetgraph",
                    DurationSeconds=_SHORTEST_SESSION_SECONDS,
                )
            return AccessCheck(ok=True, identity=assumed["AssumedRoleUser"]["Arn"])
        except FAILURES as error:
            return explain_role_failure(error, role, broker)

    def _client(self, keys: AwsKeys) -> AbstractContextManager[Any]:
        return open_client("sts", keys, region=self.region, endpoint_url=self.endpoint_url)
