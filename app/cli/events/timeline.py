"""What `events` prints."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice

from app.cli.client import api as transport
from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.terminal import emit, note, one_line, say, table
from app.cli.kinds.columns import plain
from app.cli.kinds.own import BYOK_CLUSTER, CLUSTER
from app.cli.kinds.registry import KINDS
from app.cli.options import Format
from app.cli.records.lookup import exactly, nodes, paged
from app.cli.records.targets import Target

_EVENT = """{
  id time actor { userId userName } action kind name clusterName recordVersion message check reason
  changes { path before after redacted } requestId namespace
}"""
_LIST = f"""query ($page: CursorPaginationIn, $search: SearchEvents) {{
  infra_listEvents(pagination: $page, search: $search) {paged(_EVENT)}
}}"""
_HEADERS = ["TIME", "ACTOR", "ACTION", "RECORD", "CLUSTER", "MESSAGE"]
_FOLLOWED_WIDTHS = (20, 12, 16, 28, 12, 0)
_NAMES = {kind.type: kind.name for kind in KINDS}
_POLL_SECONDS = 1
# An event appears when its transaction commits, which may be this long after its time.
_LATEST_COMMIT = timedelta(seconds=60)


def search_for(target: Target | None, since: datetime | None, **filters: str | None) -> Json:
    if target:
        kind = CLUSTER if target.kind is BYOK_CLUSTER else target.kind
        filters |= {"kind": kind.type, "name": target.name}
    search: Json = {key: exactly(value) for key, value in filters.items() if value}
    return search | ({"since": since.isoformat()} if since else {})


def latest(api: ApiClient, search: Json, count: int | None) -> list[Json]:
    """Oldest first. All of them without a count."""
    return list(islice(nodes(api, _LIST, {"search": search}, count), count))[::-1]


def print_events(events: list[Json], output: Format) -> None:
    if output is Format.JSON:
        emit(as_json(events))
    elif not events:
        note("No events found.")
    elif output is Format.TABLE:
        say(table([_HEADERS, *map(row, events)]))
    else:
        print_stream(events, output)


def print_stream(events: Iterable[Json], output: Format) -> None:
    if output is Format.TABLE:
        say(_line(_HEADERS))
    for event in events:
        if output is Format.JSON:
            emit(as_json(event, indent=None))
        elif output is Format.YAML:
            emit(f"---\n{as_yaml([event])}")
        else:
            say(_line(row(event)) if output is Format.TABLE else one_line(_record(event)))


def follow(api: ApiClient, search: Json, count: int | None) -> Iterator[Json]:
    """Polls, so that no event is missed during a server or network outage."""
    events = latest(api, search, count)
    since: datetime | None = None
    seen: set[str] = set()
    while True:
        yield from (event for event in events if event["id"] not in seen)
        if events:
            since = max(since or _time(events[0]), _time(events[-1]) - _LATEST_COMMIT)
            seen = {event["id"] for event in events}
        transport.pause(_POLL_SECONDS)
        events = latest(api, search | ({"since": since.isoformat()} if since else {}), None)


def row(event: Json, *, named: bool = True) -> list[str]:
    subject = [_record(event), plain(event["clusterName"])] if named else []
    message = event["message"] or ", ".join(change["path"] for change in event["changes"])
    time = f"{_time(event):%Y-%m-%dT%H:%M:%SZ}"
    return [time, event["actor"]["userName"], event["action"], *subject, message]


def _record(event: Json) -> str:
    if event["kind"] == "KubernetesObject":
        return " -n ".join(filter(None, (event["name"], event["namespace"])))
    return f"{_NAMES.get(event['kind'], event['kind'].lower())}/{event['name']}"


def _time(event: Json) -> datetime:
    return datetime.fromisoformat(event["time"])


def _line(cells: list[str]) -> str:
    pairs = zip(cells, _FOLLOWED_WIDTHS, strict=True)
    return "   ".join(one_line(cell).ljust(width) for cell, width in pairs).rstrip()
