"""Lets one list and watch feed two sinks."""

from collections.abc import Mapping

from entities.base import Document
from entities.mirror.observation import ObjectKey
from services.reconcilers.mirror.list_and_watch import Sink


class BothSinks:
    def __init__(self, first: Sink, second: Sink) -> None:
        self.source, self._sinks = first.source, (first, second)

    async def begin_list(self) -> None:
        for sink in self._sinks:
            await sink.begin_list()

    async def take_page(self, objects: list[Document]) -> None:
        for sink in self._sinks:
            await sink.take_page(objects)

    async def end_list(self) -> None:
        for sink in self._sinks:
            await sink.end_list()

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        for sink in self._sinks:
            await sink.take_changes(changes)
