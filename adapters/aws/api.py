"""Calls to one account in one region.

Each call runs in a thread, so a cancelled caller leaves at most that call under way.
"""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from adapters.aws.refusals import Refusal
from adapters.aws.resources.tags import Json, owned_by, tag_specifications, tags_for
from entities.clouds.aws.provider import REGION
from entities.clouds.aws.secret import AwsKeys, AwsRole
from entities.clouds.cloud import CloudError, CloudFailure, Owner, invalid
from entities.timing import TIMING

_READS = ("describe_", "get_", "list_")
_READ_PAUSES_SECONDS = (0.1, 0.5)


def pending(what: str) -> CloudError:
    return CloudError(CloudFailure.PENDING, f"waiting for {what}")


def unusable_keys(keys: AwsKeys) -> str | None:
    if not (keys.access_key and keys.secret_key):
        return (
            "the secret has no access key yet; create one with the CloudFormation stack and "
            "add it to the secret"
        )
    if not re.fullmatch(r"[!-~]+", keys.access_key + keys.secret_key):
        return "the access key holds spaces or unprintable characters; copy both halves again"
    return None


@dataclass(frozen=True)
class Unseen:
    """What this process asked AWS to create at one site, and has not yet seen in a listing.

    AWS lists a new resource some seconds late. Until then it must be neither created again nor
    missed by a sweep. A restart forgets this, so duplicates are also noticed and removed.
    """

    deadlines: dict[tuple[str, str, str, str], float]
    """Shared by all sites."""
    site: str

    @contextmanager
    def creating(self, owner: Owner, kind: str, name: str) -> Iterator[None]:
        """Noted before the call, because its answer can be lost or its caller cancelled."""
        key = (self.site, owner.cluster_id, kind, name)
        was_awaited = (kind, name) in self.of(owner)
        self.deadlines[key] = time.monotonic() + TIMING.aws_unlisted
        try:
            yield
        except Refusal:
            if not was_awaited:
                self.deadlines.pop(key, None)
            raise

    def forget(self, owner: Owner, kind: str, name: str) -> None:
        self.deadlines.pop((self.site, owner.cluster_id, kind, name), None)

    def of(self, owner: Owner) -> list[tuple[str, str]]:
        """The kind and name of each."""
        now = time.monotonic()
        for key in [key for key, deadline in self.deadlines.items() if deadline < now]:
            del self.deadlines[key]
        return [key[2:] for key in self.deadlines if key[:2] == (self.site, owner.cluster_id)]


@dataclass(frozen=True)
class Api:
    send: Callable[[AwsKeys | AwsRole, str, str, str, Json], Awaitable[Json]]
    credentials: AwsKeys | AwsRole
    region: str
    unseen: Unseen

    def in_region(self, region: str) -> Self:
        return replace(self, region=region)

    async def call(self, service: str, method: str, /, **parameters: Any) -> Json:
        """Only reads are repeated here. A write is repeated by a reconciler that looked first."""
        if isinstance(self.credentials, AwsKeys) and (problem := unusable_keys(self.credentials)):
            raise CloudError(CloudFailure.CREDENTIALS, problem)
        if not re.fullmatch(REGION, self.region):
            raise invalid("an AWS region is named like eu-west-1")
        for pause in _READ_PAUSES_SECONDS if method.startswith(_READS) else ():
            try:
                return await self.send(self.credentials, self.region, service, method, parameters)
            except CloudError as error:
                if error.failure is not CloudFailure.TRANSIENT:
                    raise
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))
        return await self.send(self.credentials, self.region, service, method, parameters)

    async def unless_missing(self, service: str, method: str, /, **parameters: Any) -> Json:
        """Returns an empty answer if the resource that the call names does not exist."""
        try:
            return await self.call(service, method, **parameters)
        except Refusal as refused:
            if refused.is_missing:
                return {}
            raise

    async def describe(self, plural: str, *filters: Json) -> list[Json]:
        """EC2's resources of one type, such as `route_tables`."""
        answer = await self.call("ec2", f"describe_{plural}", Filters=list(filters))
        if plural == "instances":
            return [one for group in answer.get("Reservations", []) for one in group["Instances"]]
        return list(answer.get(plural.title().replace("_", ""), []))

    async def ensure(
        self,
        owner: Owner,
        kind: str,
        name: str,
        find: Callable[[], Awaitable[list[Json]]],
        create: Callable[[], Awaitable[object]],
    ) -> list[Json]:
        """Returns the resources that `find` lists. The result is never empty."""
        found = await find()
        if not found and (kind, name) not in self.unseen.of(owner):
            with self.unseen.creating(owner, kind, name):
                await create()
            found = await find()
        if not found:
            raise pending(f"AWS to list the new {kind}")
        self.unseen.forget(owner, kind, name)
        return found

    async def ensure_ec2(
        self, owner: Owner, kind: str, name: str, *filters: Json, **parameters: Any
    ) -> list[Json]:
        """The cluster's resources of a kind such as `route-table`. It creates the first."""
        noun, tags = kind.replace("-", "_"), tag_specifications(tags_for(owner, name), kind)
        find = partial(self.describe, f"{noun}s", *filters, *owned_by(owner))
        create = partial(self.call, "ec2", f"create_{noun}", TagSpecifications=tags, **parameters)
        return await self.ensure(owner, kind, name, find, create)
