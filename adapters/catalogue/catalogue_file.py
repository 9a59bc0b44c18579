"""Reads a catalogue file, or says where it is wrong."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from adapters.catalogue.builtin_charts import builtin_names
from adapters.system.operators_file import stopping_the_start
from entities.errors import BadInput, Violation
from entities.templates.field import near_matches
from entities.templates.template import CatalogueFile, MsvcTemplate
from entities.validation import validated
from entities.yaml.text import read_yaml


def read_catalogue(path: Path) -> list[MsvcTemplate]:
    raw = None
    with stopping_the_start("catalogue", path, "FLEETGRAPH_CATALOGUE", lambda at: _place(raw, at)):
        raw = read_yaml(path.read_text(encoding="utf-8-sig"))
        categories = validated(CatalogueFile, raw or {}).categories
        BadInput.raise_for(_unknown_charts(categories))
    return categories


def _unknown_charts(categories: list[MsvcTemplate]) -> Iterator[Violation]:
    for i, category in enumerate(categories):
        for j, item in enumerate(category.items):
            if not item.chart.repository and item.chart.name not in builtin_names():
                advice = near_matches(item.chart.name, builtin_names())
                yield Violation(
                    f"categories.{i}.items.{j}.chart.name",
                    f"is not a built-in chart, and no repository is given; {advice}",
                )


def _place(raw: Any, path: str) -> str:
    """With names in place of positions where it can: `categories[caches].items[redis].name`."""
    place = ""
    for step in filter(None, path.split(".")):
        if isinstance(raw, list) and step.isdecimal():
            raw = raw[int(step)]
            name = raw.get("name", raw.get("category")) if isinstance(raw, dict) else None
            place += f"[{name if isinstance(name, str) and name else step}]"
        else:
            raw = raw.get(step) if isinstance(raw, dict) else None
            place += f".{step}"
    return place.removeprefix(".")
