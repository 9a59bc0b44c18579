"""`get --field` and `--condition`, as filters of a list of resources."""

import re
from collections.abc import Sequence
from dataclasses import replace

import typer

from app.cli.client.api import Json
from app.cli.kinds.resources import RESOURCE
from app.cli.records.targets import Target

_TEST = re.compile(r"((?:[^\\=!]|\\.)+)(?:(!=|==?)(.*))?", re.DOTALL)
_STATUSES = {each.lower(): each for each in ("True", "False", "Unknown")}


def with_tests(
    targets: Sequence[Target], fields: Sequence[str], conditions: Sequence[str]
) -> list[Target]:
    if not (fields or conditions):
        return list(targets)
    if any(each.name or each.kind.type != RESOURCE.type for each in targets):
        raise typer.BadParameter(
            "--field and --condition go with the resources of mirror rules, and without names."
        )
    tests = {"fields": [*map(_field, fields)], "conditions": [*map(_condition, conditions)]}
    return [replace(each, further_filters=tests) for each in targets]


def _field(text: str) -> Json:
    if not (found := _TEST.fullmatch(text)):
        raise typer.BadParameter("write --field as PATH, PATH=VALUE or PATH!=VALUE.")
    return {"path": found[1], "value": found[3], "negated": found[2] == "!="}


def _condition(text: str) -> Json:
    found = _TEST.fullmatch(text)
    status = found and _STATUSES.get(found[3].lower() if found[2] else "true")
    if not (found and status):
        raise typer.BadParameter("write --condition as Ready, Ready=False or Ready!=True.")
    return {"type": found[1], "status": status, "negated": found[2] == "!="}
