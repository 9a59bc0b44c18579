"""Each schema is shown to the real Helm, so the rules rest on what it follows."""

import json
from contextlib import suppress

import pytest

from entities.charts.chart import ChartError
from tests.support.components.canned_http import Answer, canned
from tests.support.components.charts import build_chart, fetched, files_of, offline_helm, tarball
from tests.support.lab.processes import CommandFailed

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"
LOCAL = {"definitions": {"a": {}}, "properties": {"a": {"$ref": "#/definitions/a"}}}
USES_URL = {"properties": {"a": {"$ref": "URL/a"}}}


@pytest.fixture(scope="module")
def server():
    with canned(Answer(200, {"$anchor": "node"})) as running:
        yield running


@pytest.fixture
def url(server):
    server[1].clear()
    return server[0]


@pytest.fixture
def requests(server, url):
    return server[1]


@pytest.fixture
def render(tmp_path, url):
    async def render(archive):
        (tmp_path / "chart.tgz").write_bytes(archive)
        # Whatever Helm asks of any host ends at the test's own server.
        proxies = {"HTTP_PROXY": url, "HTTPS_PROXY": url}
        return await offline_helm(tmp_path, "template", tmp_path / "chart.tgz", env=proxies)

    return render


def chart_with(schema, url="", name="web"):
    text = (schema if isinstance(schema, str) else json.dumps(schema)).replace("URL", url)
    return build_chart(name, "1.0.0", {"a.yaml": "kind: A"}, "a: {}", {"values.schema.json": text})


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "URL/a"},
        {"$dynamicRef": "URL/a#node"},
        {"$schema": DRAFT_2019, "$recursiveRef": "URL/a"},
        {"$schema": "URL/meta"},
        {"properties": {"a": {"$schema": "URL/meta"}}},
        {"$id": "URL/root", "properties": {"a": {"$ref": "a"}}},
        {"$id": "URL/root?", **LOCAL},
        {"$schema": DRAFT_4, "id": "URL/root?", **LOCAL},
        {"$ref": "#/examples/0", "examples": [{"$ref": "URL/a"}]},
        {"default": {"$id": "URL/a"}, **USES_URL},
        {"$schema": DRAFT_7, "$defs": {"a": {"$id": "URL/a"}}, **USES_URL},
        {"$schema": DRAFT_7, "definitions": {"a": {"$id": "URL/a", "$ref": "#"}}, **USES_URL},
        {"$schema": DRAFT_4, "definitions": {"a": {"$id": "URL/a"}}, **USES_URL},
        '{"$defs": {"\\ud800": {"$id": "URL/a"}, "\\ud801": {}}, "$ref": "URL/a"}',
        '{"$ref": "#", "$ref": "URL/a"}',
        '{"$defs": {"a": {"$id": "URL/a"}}, "$defs": {}, "$ref": "URL/a"}',
        '{"\\u0024r\\u0065f": "URL/a"}',
        '\ufeff{"$ref": "URL/a"}',
    ],
    ids=ascii,
)
async def test_helm_is_never_sent_to_a_url(schema, url, requests, render):
    archive = chart_with(schema, url)
    with suppress(CommandFailed):
        await render(archive)
    assert requests

    chart = await fetched(archive)
    requests.clear()
    assert "kind: A" in await render(chart.archive)
    assert not requests


@pytest.mark.parametrize("prefix", ["file://", "", "."])
async def test_a_schema_that_sends_helm_to_a_file_is_refused(prefix, tmp_path, render):
    (tmp_path / "private.json").write_text('{"required": ["text-of-the-file"]}')
    archive = chart_with({"$ref": f"{prefix}{tmp_path}/private.json"})
    with pytest.raises(CommandFailed, match="text-of-the-file"):
        await render(archive)

    with pytest.raises(ChartError, match="refers to a local file"):
        await fetched(archive)


@pytest.mark.parametrize(
    "path",
    [
        "other/values.schema.json",
        "/values.schema.json",
        "web/./values.schema.json",
        "web/templates/../values.schema.json",
        "web\\values.schema.json",
        "web/templates\\values.schema.json",
        f"web/{'x' * 300}/../values.schema.json",
        "web/charts/inner/values.schema.json",
        "web\\charts//inner\\values.schema.json",
        "web/charts/packed.tgz",
        "web/charts/inner/charts/packed.tgz",
    ],
    ids=lambda path: path[-45:],
)
async def test_a_schema_is_found_wherever_helm_finds_it(path, url, requests, render):
    schema = json.dumps({"$ref": f"{url}/a"})
    archive = tarball(
        [
            ("web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0"),
            ("web/charts/inner/Chart.yaml", "apiVersion: v2\nname: inner\nversion: 1.0.0"),
            (path, chart_with(schema, name="packed") if path.endswith(".tgz") else schema),
        ]
    )
    await render(archive)
    assert requests

    chart = await fetched(archive)
    requests.clear()
    await render(chart.archive)
    assert not requests


@pytest.mark.parametrize(
    "schema",
    [
        *({"$schema": draft, **LOCAL} for draft in (DRAFT_4, DRAFT_7, DRAFT_2019, DRAFT_2020)),
        {"$schema": "http://json-schema.org/schema#", **LOCAL},
        {"$schema": "https://json-schema.org/draft-06/schema", **LOCAL},
        {"$id": "URL/charts/values.schema.json", **LOCAL},
        {"$id": "values.schema.json", **LOCAL},
        {"$id": "urn:example:web", **LOCAL},
        {"$schema": DRAFT_7, "$id": "#/root", **LOCAL},
        {"$id": "URL/any thing?", "type": "object"},
        {"default": {"id": "what is this?"}, **LOCAL},
        {"properties": {"$ref": {"type": "string"}, "$schema": {"type": "string"}}},
        {"properties": {"a": {"$ref": DRAFT_7}}},
        {"$dynamicAnchor": "node", "properties": {"a": {"$dynamicRef": "#node"}}},
        {"$defs": {"a": {"$id": "URL/a", "$schema": DRAFT_7}}, **USES_URL},
        {"$schema": DRAFT_7, "definitions": {"a": {"$id": "URL/a"}}, **USES_URL},
        '{"title": "once", "title": "twice"}',
        "true",
    ],
    ids=ascii,
)
async def test_a_self_contained_schema_passes(schema, url, requests, render):
    archive = chart_with(schema, url)
    chart = await fetched(archive)

    assert files_of(chart.archive) == files_of(archive)
    assert "kind: A" in await render(chart.archive)
    assert not requests


@pytest.mark.parametrize(
    ("schema", "message"),
    [("{\n,}", "not valid JSON .line 2"), ("[" * 100_000, "too deeply"), ("1" * 2**24, "10 MiB")],
    ids=["broken", "deep", "large"],
)
async def test_a_schema_that_cannot_be_checked_is_refused(schema, message):
    with pytest.raises(ChartError, match=message):
        await fetched(chart_with(schema))
