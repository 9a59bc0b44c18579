"""Where the objects of one list-and-watch go."""

from collections.abc import Mapping
from typing import Protocol

from entities.base import Document
from entities.mirror.observation import ObjectKey


class Sink(Protocol):
    check: str
    """The cluster's check that reports on this sink."""
    path: str
    """The collection in the Kubernetes API."""

    async def begin_list(self) -> None: ...

    async def take_page(self, objects: list[Document]) -> None: ...

    async def end_list(self) -> None:
        """The list was complete, so whatever it lacked is gone."""

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        """The latest state of each object; None for one that was deleted."""
