"""`get --watch`. A subscription says which records changed, and those are then read again."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

from app.cli.client import api as transport
from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.subscription import subscribe
from app.cli.client.terminal import emit, note, say, table
from app.cli.kinds.descriptor import IN_CLUSTER
from app.cli.options import Format
from app.cli.records import listing
from app.cli.records.lookup import PAGE_SIZE, Fields, Found, find
from app.cli.records.tables import Layout
from app.cli.records.targets import Target
from entities.clusters.ids import stored_id
from entities.errors import Unavailable

_CHANGES = """subscription ($kind: RecordKind!, $cluster: String, $resource: String) {
  infra_recordChanges(kind: $kind, clusterName: $cluster, resource: $resource) {
    type recordId name
  }
}"""
_RECONNECT_SECONDS = 1
_BATCH_SECONDS = 0.2
STALENESS_SECONDS = 15.0
"""A cluster that stops answering changes no record, so that is asked for."""

Change = tuple[str, Found]


def watch(api: ApiClient, target: Target, output: Format, layout: Layout) -> None:
    """Runs until it is interrupted, or refused."""
    wanted = listing.with_staleness(listing.fields_for(api, output, layout))
    records = _Records(api, target, lambda kind: ["id", *wanted(kind)])
    printer, stale = _Printer(target, output, layout), set[str]()
    for notices in _batches(api, target):
        printer.print(records.changes(notices))
        if notices is None and not records.known:
            note(f"No {target} found so far.")
        if not notices:
            stale, before = listing.stale_clusters(api, [target]), stale
            listing.warn_of_stale(stale - before, [target])


class _Records:
    def __init__(self, api: ApiClient, target: Target, fields: Fields) -> None:
        self._api, self._target, self._fields = api, target, fields
        self.known: dict[str, Found] = {}

    def changes(self, notices: list[Json] | None) -> list[Change]:
        """Without `notices`, every record is read. One that no longer matches counts as removed."""
        names = sorted({each["name"] for each in notices or ()})
        if notices is None or len(names) > PAGE_SIZE:
            asked, found = set(self.known), find(self._api, self._target, self._fields)
        else:
            asked = {each["recordId"] for each in notices}
            among = replace(self._target, among=tuple(names))
            found = find(self._api, among, self._fields) if names else []
        present = {stored_id(each.record["id"]): each for each in found}
        gone = sorted(asked & self.known.keys() - present.keys())
        changes = [("removed", self.known.pop(each)) for each in gone]
        for id_, each in present.items():
            if (before := self.known.get(id_)) != each:
                changes.append(("changed" if before else "added", each))
        self.known |= present
        return changes


class _Printer:
    def __init__(self, target: Target, output: Format, layout: Layout) -> None:
        self._output, self._layout = output, layout
        self._kind, self._headers = target.kind, list[str]()
        self._widths: list[int] = []

    def print(self, changes: list[Change]) -> None:
        if self._output is Format.TABLE:
            if not self._headers:
                if self._kind.resource and not changes:
                    return
                self._layout = self._layout.fitted(self._kind, [each for _, each in changes])
                self._headers = self._layout.headers(self._kind, marks_stale=False)
            rows = [[*self._layout.row(each, self._headers), how] for how, each in changes]
            if rows := rows if self._widths else [[*self._headers, "CHANGE"], *rows]:
                say(table(rows, widths=self._widths))
            return
        for how, each in changes:
            if self._output is Format.NAME:
                say(each.target.reference)
                continue
            change = {"change": how, "record": listing.document(each)}
            is_json = self._output is Format.JSON
            emit(as_json(change, indent=None) if is_json else f"---\n{as_yaml([change])}")


def _batches(api: ApiClient, target: Target) -> Iterator[list[Json] | None]:
    """None when changes may have been missed, and an empty batch now and then."""
    inbox: SimpleQueue[Json | Exception] = SimpleQueue()
    threading.Thread(target=_subscribe, args=(api, target, inbox), daemon=True).start()
    due, is_connected = time.monotonic() + STALENESS_SECONDS, False
    while True:
        received = _take(inbox, max(0, due - time.monotonic()) if is_connected else None)
        notices: list[Json] = []
        for each in received:
            if isinstance(each, Unavailable):
                if is_connected:
                    note(f"Warning: {each} Connecting again.")
                notices, is_connected = [], False
            elif isinstance(each, Exception):
                raise each
            else:
                notices, is_connected = [*notices, each], True
        if is_connected and notices:
            yield None if any(each["type"] == "RESYNC" for each in notices) else notices
        if is_connected and time.monotonic() >= due:
            due = time.monotonic() + STALENESS_SECONDS
            yield []


def _take(inbox: SimpleQueue[Json | Exception], timeout: float | None) -> list[Json | Exception]:
    taken = []
    with suppress(Empty):
        taken.append(inbox.get(timeout=timeout))
        time.sleep(_BATCH_SECONDS)
        taken += [inbox.get() for _ in range(inbox.qsize())]
    return taken


def _subscribe(api: ApiClient, target: Target, inbox: SimpleQueue[Json | Exception]) -> None:
    cluster = target.cluster if IN_CLUSTER in target.kind.within else None
    variables, has_begun = {"kind": target.kind.type, "cluster": cluster}, False
    variables["resource"] = target.kind.resource or None
    while True:
        try:
            for notice in subscribe(api, _CHANGES, variables, None):
                has_begun = True
                if notice["type"] == "RESYNC" or target.name in (None, notice["name"]):
                    inbox.put(notice)
        except Exception as error:
            if not (has_begun and isinstance(error, Unavailable)):
                return inbox.put(error)
            inbox.put(error)
        transport.pause(_RECONNECT_SECONDS)
