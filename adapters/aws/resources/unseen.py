"""What this process asked AWS to create and has not yet seen in a listing.

AWS lists a new resource some seconds late. Until then it must be neither created again nor
missed by a sweep. A restart forgets this, which is why duplicates are also noticed and removed.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from adapters.aws.refusals import Refusal
from entities.clouds.cloud import Owner
from entities.timing import TIMING


@dataclass(frozen=True)
class Unseen:
    """One site's view of `deadlines`, which all sites share."""

    deadlines: dict[tuple[str, str, str, str], float]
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
