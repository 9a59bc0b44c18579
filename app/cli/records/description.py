"""What `describe` prints: a record's details, its steps, and its latest events or warnings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from app.cli.client.api import ApiClient, Json
from app.cli.client.selections import Shapes
from app.cli.client.terminal import indented, one_line, say, table
from app.cli.events import timeline
from app.cli.kinds.columns import plain
from app.cli.kinds.descriptor import Kind
from app.cli.kinds.mirrored import WARNING
from app.cli.options import Format
from app.cli.records.listing import find_all, print_documents, without_blanks
from app.cli.records.lookup import Found, exactly
from app.cli.records.targets import Target
from app.cli.records.waiting import look

_ENVELOPE = (
    "metadata.namespace metadata.labels metadata.annotations id displayName recordVersion "
    "creationTime createdBy.userName updateTime lastUpdatedBy.userName markedForDeletion stale "
    "status.isReady syncStatus.state syncStatus.error"
)
_NAMES = ("kind", "metadata", "clusterName")
_LATEST_EVENTS = 15
_WARNING_COLUMNS = [each for each in WARNING.columns if each.header != "OBJECT"]
_LATEST_WARNINGS = (
    f'warnings(pagination: {{last: {_LATEST_EVENTS}, orderBy: "updateTime"}}).edges.node'
)


def describe(api: ApiClient, targets: Sequence[Target], output: Format) -> None:
    shapes = Shapes(api)

    def fields(kind: Kind) -> Iterable[str]:
        yield from shapes.leaves(kind.type, f"{_ENVELOPE} {kind.details}".split())
        # A cluster's `warnings` are about its objects.
        if kind.is_mirrored and shapes.has(kind.type, "warnings"):
            yield from (f"{_LATEST_WARNINGS}.{each.fields}" for each in _WARNING_COLUMNS)

    found = [each for _, some in find_all(api, targets, fields) for each in some]
    if output is Format.NAME:
        for each in found:
            say(each.target.reference)
    elif output is not Format.TABLE:
        print_documents([_description(api, each) for each in found], targets, output)
    elif found:
        say("\n\n".join(_text(_description(api, each)) for each in found))


def _description(api: ApiClient, found: Found) -> Json:
    kind = found.target.kind
    description = {"kind": kind.type} | without_blanks(found.record)
    if page := found.record.get("warnings"):
        description["warnings"] = [edge["node"] for edge in page["edges"]]
    if kind.has_checks:
        description["steps"] = look(api, found.target, "READY", 0)["checks"]
    if not kind.is_mirrored:
        search = {"recordId": exactly(found.record["id"])}
        description["events"] = timeline.latest(api, search, _LATEST_EVENTS)
    return description


def _text(description: Json) -> str:
    steps, events = description.pop("steps", []), description.pop("events", [])
    warnings = description.pop("warnings", [])
    names = {key: description.pop(key) for key in _NAMES if key in description}
    lines = list(_outline(names, ""))
    if steps:
        lines += ["steps:", table([row for each in steps for row in _rows(each)], indent="  ")]
    lines += _outline(description, "")
    if events:
        lines += ["events:", table([timeline.row(each, named=False) for each in events], "  ")]
    if warnings:
        rows = [[column.cell(each) for column in _WARNING_COLUMNS] for each in warnings]
        lines += ["warnings:", table([[each.header for each in _WARNING_COLUMNS], *rows], "  ")]
    return "\n".join(lines)


def _rows(step: Json) -> list[list[str]]:
    first, *further = step["message"].rstrip().split("\n")
    return [[step["state"].lower(), step["title"], first], *(["", "", each] for each in further)]


def _outline(value: Json, indent: str) -> Iterator[str]:
    for key, item in value.items():
        label = f"{indent}{one_line(key)}:"
        if _is_blank(item):
            continue
        if isinstance(item, dict):
            yield label
            yield from _outline(item, f"{indent}  ")
        elif isinstance(item, list) and all(isinstance(each, dict) for each in item):
            yield label
            for each in item:
                for index, line in enumerate(_outline(each, f"{indent}    ")):
                    yield line if index else f"{indent}  - {line.lstrip()}"
        elif key == "error":
            yield indented(f"{label} {item}", f"{indent}  ")
        else:
            yield f"{label} {one_line(plain(item))}"


def _is_blank(value: Any) -> bool:
    return value in ("", [], {})
