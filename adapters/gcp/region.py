"""The resources of one project in one region: finding, creating, changing and deleting them."""

import asyncio
import re
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from adapters.gcp.operations import Operations
from adapters.gcp.project import ProjectApi
from adapters.gcp.references import Collection, Reference, name_of
from adapters.gcp.refusals import Refusal, is_pending, pending
from adapters.gcp.resources.ownership import NAME_PATTERN, Mark, is_owned, labels, resource_name
from entities.base import Document
from entities.clouds.cloud import CloudFailure, Owner, invalid

_Result = TypeVar("_Result")


class RegionApi:
    def __init__(self, compute: ProjectApi, operations: Operations, region: str) -> None:
        self.compute = compute
        self.project = compute.key.project_id
        self.region = region
        self._operations = operations
        self._zones: list[str] | None = None

    def reference(self, collection: Collection, name: str, zone: str = "") -> Reference:
        place = {"global": "global", "region": self.region, "zone": zone}[collection.scope]
        return Reference(collection, self.project, checked_name(place, collection.scope), name)

    def own(
        self, collection: Collection, owner: Owner, part: str = "", zone: str = ""
    ) -> Reference:
        return self.reference(collection, resource_name(owner, self.region, part), zone)

    async def zones(self) -> list[str]:
        """Empty if there is no such region, so that a cluster which names one can be deleted."""
        if self._zones is None:
            self._zones = sorted(map(name_of, (await self._describe()).get("zones", [])))
        return self._zones

    async def _describe(self) -> Document:
        project = {"project": self.project}
        if not re.fullmatch(NAME_PATTERN, self.region):
            return {}
        try:
            return await self.compute.call("regions", "get", project | {"region": self.region})
        except Refusal as refusal:
            if refusal.failure is not CloudFailure.INVALID:
                raise
        # The project could be what is missing.
        regions = await self.compute.items("regions", "list", project)
        return next((region for region in regions if region["name"] == self.region), {})

    async def require_zones(self, wanted: Iterable[str] = ()) -> None:
        zones = await self.zones()
        if not zones:
            raise invalid(f"the project has no region {self.region[:63]!r}; choose another")
        if unknown := sorted(set(wanted) - set(zones)):
            raise invalid(
                f"{self.region} has no zone {unknown[0]:.63}; choose one of {', '.join(zones)}"
            )

    async def find(self, target: Reference) -> Document | None:
        return await self.compute.get(target.collection.service, "get", target.parameters)

    async def listing(
        self, collection: Collection, matching: str | None = None
    ) -> dict[Reference, Document]:
        # Zone by zone: an aggregated list can leave out a zone that is down, and still succeed.
        zones = await self.zones() if collection.scope == "zone" else [""]
        found = {}
        for zone in zones:
            parameters = self.reference(collection, "", zone).scope
            parameters |= {"filter": matching} if matching else {}
            for item in await self.compute.items(collection.service, "list", parameters):
                found[self.reference(collection, item["name"], zone)] = item
        return found

    async def ensure(self, owner: Owner, target: Reference, body: Document) -> Document:
        """The resource, created from `body` if it is missing."""
        found = await self.find(target)
        if found is not None:
            await self._operations.await_creation(target)
        else:
            marks = {"name": target.name, "description": Mark(owner, self.region).description}
            await self._write(target, "insert", target.scope, marks | body)
            found = await self.find(target)
        if found is None:
            raise pending(f"{target} is not visible yet")
        if not is_owned(found, owner):
            raise invalid(f"{target} exists but is not this cluster's; delete it")
        return found

    async def label(self, owner: Owner, target: Reference, resource: Document) -> None:
        """For the kinds that take labels only once they exist."""
        present = resource.get("labels", {})
        if (wanted := present | labels(owner)) != present:
            body = {"labels": wanted, "labelFingerprint": resource.get("labelFingerprint")}
            await self._write(target, "setLabels", target.scope | {"resource": target.name}, body)

    async def change(
        self, target: Reference, method: str, body: Document | None, **parameters: str
    ) -> None:
        await self._write(target, method, target.parameters | parameters, body)

    async def delete(self, target: Reference) -> None:
        """Returns once the resource is gone."""
        try:
            await self._operations.write(target, "delete", target.parameters, None)
        except Refusal as refusal:
            if refusal.status != 404:
                raise

    async def _write(
        self, target: Reference, method: str, parameters: Document, body: Document | None
    ) -> None:
        try:
            await self._operations.write(target, method, parameters, body)
        except Refusal as refusal:
            # Apart from an image, all that a write refers to was there a moment ago.
            if refusal.status == 404 and "/images/" not in str(refusal):
                raise pending(str(refusal)) from None
            raise


def checked_name(name: str, noun: str) -> str:
    """Names become parts of a request's path."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise invalid(f"{name[:63]!r} is not the name of a Compute Engine {noun}")
    return name


async def together(*steps: Awaitable[_Result]) -> list[_Result]:
    """Run every step, so that a pending one neither delays the others nor hides their errors."""
    outcomes = await asyncio.gather(*steps, return_exceptions=True)
    if errors := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        raise min(errors, key=is_pending)
    return [outcome for outcome in outcomes if not isinstance(outcome, BaseException)]
