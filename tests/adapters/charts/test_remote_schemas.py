"""The real Helm judges values alike by a schema's URLs and by the bundle that is made of them."""

import json
import socket
from ipaddress import ip_network

import pytest

from adapters.charts import limits
from entities.charts.chart import ChartError, RepoCredentials
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, serving
from tests.support.components.chart_hosts import pages
from tests.support.components.charts import build_chart, fetched, files_of, offline_helm
from tests.support.lab.processes import CommandFailed

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
INTEGER = {"type": "integer"}


def a_is(url, **beside):
    return {"properties": {"a": {"$ref": url, **beside}}}


class Site:
    def __init__(self):
        self.url, self.answers, self.requests = None, {}, []

    def chart(self, schema, **documents):
        for name, document in documents.items():
            self.answers[f"/{name}"] = Answer(200, self._text(document))
        return build_chart("web", "1.0.0", {}, files={"values.schema.json": self._text(schema)})

    def _text(self, schema):
        return (schema if isinstance(schema, str) else json.dumps(schema)).replace("URL", self.url)


@pytest.fixture
def site():
    site = Site()
    with serving(pages(site.answers, site.requests)) as site.url:
        yield site


async def helm_accepts(home, archive, value):
    (home / "chart.tgz").write_bytes(archive)
    try:
        await offline_helm(
            home, "template", home / "chart.tgz", f"--set-json=a={json.dumps(value)}"
        )
    except CommandFailed as error:
        assert "at '/a" in str(error)  # noqa: PT017
        return False
    return True


CASES = {
    "references by a base, among several files": (
        {"$schema": DRAFT_7, "$id": "URL/values.schema.json", **a_is("one#/item")},
        {"one": {"item": {"items": {"$ref": "two"}}}, "two": INTEGER},
        [1],
        ["x"],
    ),
    "a circle, and a broken reference that nothing uses": (
        a_is("URL/one#/definitions/io.k8s~1a%20b"),
        {
            "one": {
                "definitions": {
                    "io.k8s/a b": {
                        "type": "array",
                        "items": {"$ref": "#/definitions/io.k8s~1a%20b"},
                    },
                    "unused": {"$ref": "absent"},
                }
            }
        },
        [[]],
        [[1]],
    ),
    "draft 4 within the newest": (
        a_is("URL/one"),
        {"one": {"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": True}},
        2,
        1,
    ),
    "the newest within draft 4": (
        {"$schema": DRAFT_4, **a_is("URL/one")},
        {"one": {"prefixItems": [INTEGER], "items": False}},
        [1],
        [1, 2],
    ),
    "draft 7 ignores what is beside a reference": (
        {"$schema": DRAFT_7, **a_is("URL/one", minimum=5)},
        {"one": {"$schema": DRAFT_7, "$ref": "two"}, "two": INTEGER},
        1,
        "x",
    ),
    "the newest does not": (a_is("URL/one", minimum=5), {"one": INTEGER}, 5, 1),
    "anchors and inner ids": (
        a_is("URL/one#start"),
        {
            "one": {
                "$id": "URL/elsewhere/one",
                "$defs": {
                    "a": {"$anchor": "start", "$ref": "inner#old"},
                    "b": {
                        "$schema": DRAFT_7,
                        "$id": "inner",
                        "definitions": {"c": {"$id": "#old", "items": [INTEGER]}},
                    },
                },
            }
        },
        [1, "x"],
        ["x"],
    ),
    "data that looks like a reference": (
        a_is("URL/one"),
        {"one": {"const": {"$ref": "absent"}, "default": {"$ref": "absent"}}},
        {"$ref": "absent"},
        {},
    ),
    "properties that are named like keywords": (
        a_is("URL/one"),
        {"one": {"properties": {"$ref": INTEGER, "description": INTEGER}}},
        {"$ref": 1},
        {"description": "x"},
    ),
    "unevaluated properties": (
        a_is("URL/one", unevaluatedProperties=False),
        {"one": {"properties": {"b": True}}},
        {"b": 1},
        {"c": 1},
    ),
    "a dynamic reference": (
        a_is("URL/one"),
        {
            "one": {"$dynamicAnchor": "node", "$ref": "two", "maxItems": 1},
            "two": {"$dynamicAnchor": "node", "items": {"$dynamicRef": "#node"}},
        },
        [[1]],
        [[1, 2]],
    ),
    "a recursive reference": (
        a_is("URL/one"),
        {"one": {"$schema": DRAFT_2019, "type": "array", "items": {"$recursiveRef": "#"}}},
        [[]],
        [1],
    ),
    "a meta-schema of its own": (
        {"$schema": "URL/meta", "properties": {"a": {"items": [INTEGER]}}},
        {"meta": {"$schema": DRAFT_7}},
        [1],
        ["x"],
    ),
    "an unknown URN, and a draft's own schema": (
        a_is("URL/one"),
        {"one": {"allOf": [{"$ref": "urn:example:unknown"}, {"$ref": DRAFT_7}]}},
        INTEGER,
        {"type": 1},
    ),
    "a number that no double holds": (
        a_is("URL/one"),
        {"one": '{"maximum": 0.99999999999999999999}'},
        0,
        1,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("schema", "documents", "good", "bad"), CASES.values(), ids=CASES)
async def test_the_bundle_means_the_same(site, tmp_path, schema, documents, good, bad):
    archive = site.chart(schema, **documents)
    expected = [await helm_accepts(tmp_path, archive, value) for value in (good, bad)]
    bundled = (await fetched(archive)).archive
    site.requests.clear()

    assert [await helm_accepts(tmp_path, bundled, value) for value in (good, bad)] == expected
    assert expected == [True, False]
    assert not site.requests


async def test_only_what_is_used_is_kept_and_no_login_is_sent(site):
    definitions = {f"d{n}": {"description": "x" * 1000, **INTEGER} for n in range(1000)}
    schema = {"allOf": [a_is("URL/all#/definitions/d1"), a_is("URL/all#/definitions/d2")]}
    archive = site.chart(schema, all={"definitions": definitions})

    chart = await fetched(archive, credentials=RepoCredentials("reader", "hunter2"))

    assert len(files_of(chart.archive)["values.schema.json"]) < 1000
    assert [request.headers.get("Authorization") for request in site.requests] == [None]


async def test_the_egress_policy_covers_schemas(site):
    only = EgressPolicy(allow_only=(ip_network("127.0.0.1/32"),))
    with socket.create_server(("127.0.0.2", 0)) as other:
        archive = site.chart(
            a_is("URL/one"), one={"$ref": f"http://127.0.0.2:{other.getsockname()[1]}"}
        )
        with pytest.raises(ChartError, match="outside FLEETGRAPH_EGRESS_ALLOW"):
            await fetched(archive, only)


@pytest.mark.parametrize(
    ("answer", "message", "permanent"),
    [
        (Answer(404, "hunter2"), "answered HTTP 404", True),
        (Answer(503, "hunter2"), "answered HTTP 503", False),
        (Answer(200, "<p>hunter2"), "did not answer with JSON", True),
        (Answer(200, {"$ref": "file:///hunter2"}), "local file", True),
        (Answer(200, {"$schema": "file:///hunter2"}), "local file", True),
        (Answer(302, headers={"Location": "file:///hunter2"}), "not an http", True),
        (Answer(200, {"$ref": "http://[hunter2"}), "not a URL", True),
        (Answer(200, {"$ref": "http://:0/hunter2"}), "malformed", True),
        (Answer(200, {"$ref": "#/hunter2"}), "does not exist", True),
        (Answer(200, '{"const": "\\ud800"}'), "broken escape", True),
        (Answer(200, '{"not":' * 400 + "{}" + "}" * 400), "too deeply", True),
    ],
)
async def test_a_bad_target_is_explained_and_never_quoted(site, answer, message, permanent):
    site.answers["/one"] = answer

    with pytest.raises(ChartError, match=f"{message}.*skipSchemaValidation") as raised:
        await fetched(site.chart(a_is("URL/one")))

    assert "hunter2" not in str(raised.value)
    assert raised.value.permanent is permanent


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("SCHEMA_DOCUMENTS", 1, "other schemas"),
        ("FETCHED_SCHEMA_BYTES", 20, "together"),
        ("SCHEMA_BYTES", 150, "with what it refers to"),
    ],
)
async def test_too_much_is_refused(site, monkeypatch, limit, value, message):
    monkeypatch.setattr(limits, limit, value)

    with pytest.raises(ChartError, match=message):
        await fetched(site.chart(a_is("URL/one"), one={"$ref": "two"}, two=INTEGER))


async def test_without_validation_helm_sees_no_schema(site):
    chart = await fetched(site.chart(a_is("URL/one")), validate_values=False)

    assert "values.schema.json" not in files_of(chart.archive)
    assert not site.requests
