"""Writes, which Compute Engine accepts at once and may fail later.

A write's operation is remembered, so that the next pass reports how it ended without anyone waiting
for it. Its `requestId` lives as long as that memory: a lost answer is asked for again under the
same id, but the attempt after a failure has a new one, as the old id would replay the failure.
Forgetting is safe. Names are fixed, so a repeated write meets what the first one made, or fails
again for the same reason.
"""

import hashlib
import json
import uuid
from dataclasses import dataclass, field

from cachetools import LRUCache

from adapters.gcp.project import ProjectApi
from adapters.gcp.references import Reference
from adapters.gcp.refusals import Refusal, from_operation, pending
from entities.base import Document

MAX_REMEMBERED = 10_000

_Write = tuple[str, Reference, str]


@dataclass
class _Attempt:
    digest: bytes
    request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    operation: str | None = None


class Journal(LRUCache[_Write, _Attempt]):
    """The writes whose operations have not yet been seen to finish."""

    def __init__(self) -> None:
        super().__init__(MAX_REMEMBERED)


@dataclass(frozen=True)
class Operations:
    compute: ProjectApi
    journal: Journal

    async def write(
        self, target: Reference, method: str, parameters: Document, body: Document | None
    ) -> None:
        """Returns only if the write succeeded during this call."""
        write = self._write(target, method)
        digest = hashlib.sha256(json.dumps([parameters, body], sort_keys=True).encode()).digest()
        attempt = earlier = self.journal.get(write)
        if attempt is None or attempt.digest != digest:
            attempt = self.journal[write] = _Attempt(digest)
        if attempt.operation is None:
            try:
                started = await self.compute.call(
                    target.collection.service,
                    method,
                    parameters | {"requestId": attempt.request_id},
                    body,
                )
            except Refusal as refusal:
                if refusal.status < 500:
                    self.journal.pop(write, None)
                raise
            attempt.operation = started.get("name", "")
        succeeded = await self._succeeded(target, method, attempt)
        # It may have ended long ago, and the caller has just seen a need for it.
        if attempt is earlier or not succeeded:
            raise pending(f"{target} has just changed")

    async def await_creation(self, target: Reference) -> None:
        """A resource is listed while it is being created, and disappears if that fails."""
        write = self._write(target, "insert")
        attempt = self.journal.get(write)
        if attempt is None or attempt.operation is None:
            self.journal.pop(write, None)
        else:
            await self._succeeded(target, "insert", attempt)

    async def _succeeded(self, target: Reference, method: str, attempt: _Attempt) -> bool:
        """False if Compute Engine no longer knows the operation."""
        operation = await self.compute.get(
            f"{target.collection.scope}Operations",
            "get",
            target.scope | {"operation": attempt.operation},
        )
        if operation is not None and operation.get("status") != "DONE":
            doing = {"insert": "created", "delete": "deleted"}.get(method, "changed")
            raise pending(f"{target} is being {doing}")
        self.journal.pop(self._write(target, method), None)
        if operation and "error" in operation:
            raise from_operation(operation, f"{method} for {target}")
        return operation is not None

    def _write(self, target: Reference, method: str) -> _Write:
        return self.compute.key.client_email, target, method
