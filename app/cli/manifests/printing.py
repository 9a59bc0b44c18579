"""Printing what an apply did or would do."""

from collections.abc import Iterable, Iterator
from typing import Any

from app.cli.client.api import Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.terminal import emit, indented, note, one_line, say
from app.cli.kinds.columns import value_at
from app.cli.kinds.descriptor import IN_CLUSTER
from app.cli.kinds.registry import kind_named
from app.cli.options import Format
from app.cli.records.targets import Target
from entities.errors import ApiError

_VALUES = ("spec.values", "spec.valuesYaml")
_MARKS = {"ADDED": "+", "CHANGED": "~", "REMOVED": "-"}
_IN_CLUSTERS = {
    "INSTALL": "installs",
    "UPDATE": "deploys",
    "NONE": "no change",
    "UNINSTALL": "uninstalls",
    "HELD": "uninstalls, once that is confirmed",
    "UNSTAGED": "in no stage, so left out",
}
_PRUNED = ("deleted", "deleting", "waiting", "kept")


def print_applied(calls: Iterable[list[Json]], output: Format, *, dry_run: bool) -> list[Json]:
    """Lines are printed as each call returns, and a document at the end, even after an error."""
    records: list[Json] = []
    is_document = output in (Format.JSON, Format.YAML)
    try:
        for each in calls:
            records += noted(each)
            if not is_document:
                print_outcomes(each, output, dry_run=dry_run)
    finally:
        if is_document and records:
            print_outcomes(records, output, dry_run=dry_run)
    return records


def noted(records: list[Json]) -> list[Json]:
    """After printing their remarks on standard error."""
    for record in records:
        kept = [f"{each['path']} {each['message']}" for each in record.get("kept", ())]
        for remark in (*kept, *_remarks(record.get("release") or {})):
            note(indented(f"{target_of(record)}: {remark}"))
        for group in record.get("clusters") or ():
            for remark in _remarks(group["release"] or {}):
                note(indented(f"{target_of(record)} in {_names(group)}: {remark}"))
    return records


def is_pruned(record: Json) -> bool:
    return record["outcome"] in _PRUNED


def _remarks(preview: Json) -> list[str]:
    if unchecked := preview.get("notChecked"):
        return [f"not fully checked. {unchecked}"]
    return list(value_at(preview, "diff.warnings") or ())


def target_of(record: Json) -> Target:
    kind = kind_named(record["kind"])
    cluster = record["clusterName"] if IN_CLUSTER in kind.within else None
    return Target(kind, record["name"], cluster, vpn=record["globalVPNName"])


def print_outcomes(records: list[Json], output: Format, *, dry_run: bool) -> None:
    if output in (Format.JSON, Format.YAML):
        emit(as_json(records) if output is Format.JSON else as_yaml(records))
        return
    for record in records:
        target = target_of(record)
        word = "failed" if record.get("failure") else record["outcome"]
        word += f", {record['message']}" if record.get("message") else ""
        word += ", drifted" if _has_drifted(record) else ""
        outcome = f"{target} {word}{' (dry run)' if dry_run else ''}"
        say(target.reference if output is Format.NAME else outcome)


def require_no_failure(records: list[Json]) -> None:
    failed = [each for each in records if each.get("failure")]
    for record in failed:
        note(indented(f"{target_of(record)} has failed. {record['failure']}"))
    if failed:
        raise ApiError(
            "A manifest that has not changed does not try a failed record again. Mend the "
            "manifest, or run `fleetgraph retry`."
        )


def differs(record: Json) -> bool:
    return bool(record["outcome"] != "unchanged" or record["failure"] or _has_drifted(record))


def may_differ(record: Json) -> bool:
    return differs(record) or bool(record["notCompared"])


def _has_drifted(record: Json) -> bool:
    diff = value_at(record, "release.diff")
    return bool(diff and diff["changes"] and not diff["deploys"])


def print_differences(records: list[Json], output: Format) -> None:
    if output is not Format.TABLE:
        print_outcomes(records, output, dry_run=True)
        return
    for record in records:
        say("\n".join(map(one_line, _differences(record))))


def _differences(record: Json) -> Iterator[str]:
    if record["outcome"] == "kept":
        yield f"~ {target_of(record)} leaves the set, and stays: {record['message']}"
    elif is_pruned(record):
        yield ", ".join(filter(None, (f"- {target_of(record)}", record["message"])))
    else:
        yield from _changes(record)


def _changes(record: Json) -> Iterator[str]:
    mark = "+" if record["outcome"] == "created" else "~"
    yield f"{mark if differs(record) else '?'} {target_of(record)}"
    yield from (f"    ? {path}: not compared" for path in record["notCompared"])
    if record["failure"]:
        yield from indented(f"    ! has failed. {record['failure']}", "      ").split("\n")
    values = value_at(record, "release.values") or ()
    for change in record["changes"]:
        if not (values and change["path"] in _VALUES):
            yield _change(change, mark)
    for change in values:
        yield _change(change | {"path": f"spec.values.{change['path']}"}, mark)
    if _has_drifted(record):
        yield "    ! has drifted. `fleetgraph repair` would do this:"
    yield from _objects(record)
    for group in record.get("clusters") or ():
        yield from _group(group)
    for each in record["cloudResources"]:
        place = f"{each['provider']} {each['region']}"
        yield f"    creates {each['count']} {each['type']} in {place}: {each['description']}"


def _objects(holder: Json) -> Iterator[str]:
    for each in value_at(holder, "release.diff.changes") or ():
        where = "/".join(filter(None, (each["resource"]["namespace"], each["resource"]["name"])))
        yield f"    {_MARKS[each['change']]} {each['resource']['kind']} {where}"
        # The first two lines are the diff's `---` and `+++` headers.
        yield from (f"        {line}" for line in each["diff"].split("\n")[2:] if line)


def _group(group: Json) -> Iterator[str]:
    stage = f"stage {group['stage']}: " if group["stage"] else ""
    version = value_at(group, "release.diff.chartVersion")
    what = _IN_CLUSTERS[group["change"]] + (f" {version}" if version else "")
    yield f"    {stage}{_names(group)}: {what}"
    for change in value_at(group, "release.values") or ():
        yield "    " + _change(change | {"path": f"values.{change['path']}"}, "~")
    yield from (f"    {line}" for line in _objects(group))


def _names(group: Json) -> str:
    return ", ".join(group["clusterNames"])


def _change(change: Json, mark: str) -> str:
    path, before, after = change["path"], change["before"], change["after"]
    if change["redacted"]:
        return f"    {mark} {path}: (hidden)"
    if before is None:
        return f"    + {path}: {_value(after)}"
    if after is None:
        return f"    - {path}: {_value(before)}"
    return f"    ~ {path}: {_value(before)} -> {_value(after)}"


def _value(value: Any) -> str:
    return as_json(value, indent=None).rstrip("\n")
