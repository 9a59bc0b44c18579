"""The store's conditions, and that nothing above its adapter speaks MongoDB's language."""

import ast
import re
from pathlib import Path

import pytest

import entities
from adapters.mongo.queries import mongo_query
from entities.records.conditions import (
    Above,
    AtMost,
    Below,
    Contains,
    In,
    Not,
    NotIn,
    SameAs,
    ValueAt,
    any_of,
    none_of,
)

ROOT = Path(entities.__file__).parent.parent
JSON_SCHEMA = re.compile(r"\$(ref|id|defs|schema|anchor|(dynamic|recursive)(Ref|Anchor))")
DOCUMENTS = [
    {"_id": "a", "n": 1, "m": 1, "text": "One"},
    {"_id": "b", "n": 2, "m": 1, "text": "two"},
    {"_id": "c", "n": 3},
]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"m": None}, "c"),
        ({"n": In({1, 3})}, "ac"),
        ({"n": In([])}, ""),
        ({"text": NotIn(["two"])}, "ac"),
        ({"m": Not(None)}, "ab"),
        ({"n": Above(2)}, "c"),
        ({"n": Below(2)}, "a"),
        ({"n": AtMost(2)}, "ab"),
        ({"text": Contains("^o")}, "a"),
        ({"n": SameAs(ValueAt("m"))}, "a"),
        ({"n": Not(ValueAt("m"))}, "bc"),
        ({"n": Above(ValueAt("m", default=5))}, "b"),
        ({"n": Not(ValueAt("m")), "m": Above(ValueAt("other", default=0))}, "b"),
        ({"m": 1} | any_of({"n": Above(1)}, {"_id": "c"}), "b"),
        (none_of({"n": In([1])}, {"m": None}), "b"),
    ],
)
async def test_a_condition_finds_its_records(store, where, expected):
    samples = store.database["samples"]
    await samples.delete_many({})
    await samples.insert_many(DOCUMENTS)
    found = await samples.find(mongo_query(where), sort=[("_id", 1)]).to_list(None)
    assert "".join(each["_id"] for each in found) == expected


def test_operators_stay_in_the_adapter():
    packages = ("adapters", "app", "entities", "resolvers", "schema", "services")
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno} {node.value}"
        for package in packages
        for path in (ROOT / package).rglob("*.py")
        if not path.is_relative_to(ROOT / "adapters/mongo")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant)
        and re.fullmatch(r"\$[a-z][A-Za-z.]*", str(node.value))
        and not JSON_SCHEMA.fullmatch(node.value)
    ]
    assert found == []


def test_resolvers_reach_records_through_services():
    calls = re.compile(r"\.(records|across_accounts|transaction|collection)\(")
    files = (ROOT / "resolvers").rglob("*.py")
    assert [each.name for each in files if calls.search(each.read_text())] == []
