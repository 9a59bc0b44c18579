"""An S3 bucket as a `CloudBucket`."""

from dataclasses import dataclass
from typing import Any

from adapters.aws.api import Api
from adapters.aws.refusals import Refusal
from adapters.aws.resources.tags import Json
from entities.clouds.bucket import FOLDER, MissingBucket
from entities.clouds.cloud import CloudError, CloudFailure, invalid

_ACTIONS = {
    "put_object": "s3:PutObject",
    "get_object": "s3:GetObject",
    "list_objects_v2": "s3:ListBucket",
    "delete_object": "s3:DeleteObject",
}
_ELSEWHERE = {
    "AuthorizationHeaderMalformed",
    "IllegalLocationConstraintException",
    "PermanentRedirect",
}


@dataclass(frozen=True)
class S3Bucket:
    api: Api
    name: str

    async def put(self, key: str, data: bytes) -> None:
        await self._call("put_object", Key=key, Body=data)

    async def get(self, key: str) -> bytes | None:
        try:
            body: bytes | None = (await self._call("get_object", Key=key))["Body"]
        except Refusal as refused:
            # S3 denies a missing object to those who may list only a part of the bucket.
            if refused.code == "NoSuchKey" or (
                refused.is_denied and key not in await self.keys(key)
            ):
                return None
            raise
        if body is None:
            raise invalid(f"s3://{self.name}/{key} is larger than anything that was stored there")
        return body

    async def keys(self, prefix: str) -> list[str]:
        answer = await self._call("list_objects_v2", Prefix=prefix)
        return [each["Key"] for each in answer.get("Contents", [])]

    async def delete(self, key: str) -> None:
        await self._call("delete_object", Key=key)

    async def _call(self, method: str, **parameters: Any) -> Json:
        try:
            return await self.api.call("s3", method, Bucket=self.name, **parameters)
        except Refusal as refused:
            raise self._explained(refused, _ACTIONS[method]) from None

    def _explained(self, refused: Refusal, action: str) -> CloudError:
        failure, code = refused.failure, refused.code
        if refused.is_denied:
            message = (
                f"the credentials may not do {action} in the bucket {self.name}; update the "
                "provider secret's CloudFormation stack with the template that `fleetgraph "
                f"aws-template` prints, which allows it below {FOLDER}/ in the account's own "
                "buckets. If it has that, check the bucket's policy and its KMS key"
            )
        elif code == "NoSuchBucket":
            return MissingBucket("S3", self.name)
        elif code in _ELSEWHERE:
            message = f"the bucket {self.name} is not in {self.api.region}; correct its region"
        elif code == "InvalidObjectState":
            message = f"the bucket {self.name} has archived the backup; restore its objects in S3"
        elif code and failure in (CloudFailure.INVALID, CloudFailure.PENDING):
            failure = CloudFailure.INVALID
            message = f"S3 refused {action} in the bucket {self.name} with {code}"
        else:
            return refused
        return Refusal(failure, message, code)
