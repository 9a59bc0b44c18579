"""The kinds that mirror rules add, each named as kubectl names it in full."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import typer

from app.cli.kinds import columns as c
from app.cli.kinds.columns import Column
from app.cli.kinds.descriptor import IN_CLUSTER, IN_NAMESPACE, OF_RESOURCE, Kind
from entities.mirror_rules.names import resource_name

PRINTED_FIELDS = "columns.name columns.type columns.value columns.isWide"


def _ready(types: list[str], statuses: list[str]) -> str:
    return c.plain(dict(zip(types, statuses, strict=True)).get("Ready"))


RESOURCE = Kind(
    "Resource",
    ("resource", "resources"),
    (Column("READY", "conditions.type conditions.status", _ready), c.OBJECT_AGE),
    "apiVersion kind resource conditions columns fields isTruncated",
    within=(IN_CLUSTER, OF_RESOURCE, IN_NAMESPACE),
    has_manifest=False,
    has_checks=False,
    is_mirrored=True,
)


def resource_kind(name: str) -> Kind:
    try:
        name = resource_name(name)
    except ValueError as error:
        raise typer.BadParameter(f"{name!r} {error}.") from None
    within = IN_CLUSTER, IN_NAMESPACE
    return replace(RESOURCE, names=(name, name), columns=(), within=within, resource=name)


def printed_columns(
    records: Iterable[dict[str, Any]], *, is_wide: bool, taken: Collection[str]
) -> Iterator[Column]:
    """Those of all the records, since clusters may have different versions of a CRD. As in
    kubectl, a resource without any shows its age."""
    cells = (cell for record in records for cell in record["columns"])
    widths = {cell["name"]: cell["isWide"] for cell in cells}
    for name in (each for each, only_wide in widths.items() if is_wide or not only_wide):
        header = "-".join(name.upper().split())
        shown = f"CRD-{header}" if header in taken else header
        yield Column(shown, "columns", partial(_cell, name))
    if not widths:
        yield c.OBJECT_AGE


def _cell(name: str, cells: list[dict[str, Any]]) -> str:
    cell = next((each for each in cells if each["name"] == name), {})
    if cell.get("type") != "date":
        return c.plain(cell.get("value"))
    try:
        # kubectl prints <invalid> for a time in the future, such as an expiry.
        is_past = c.time_left_or_ended(cell["value"]) == "expired"
        return c.age(cell["value"]) if is_past else c.plain(cell["value"])
    except (ValueError, TypeError):
        return c.plain(cell["value"])
