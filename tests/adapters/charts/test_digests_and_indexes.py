import io
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from adapters.charts import fetch_chart
from entities.charts.chart import ChartError, ChartSource
from entities.yaml.stream import JsonAsYaml
from tests.support.components.canned_http import Answer, serving
from tests.support.components.chart_hosts import digest, pages, registry_pages
from tests.support.components.charts import LOOPBACK, build_chart

OLD, NEW = (build_chart("web", version, {}) for version in ("1.0.0", "1.1.0"))


def fetch(url, version="", **options):
    return fetch_chart(ChartSource(url, "web", version, plain_http=True, **options), LOOPBACK)


@given(
    st.lists(st.text('\\ud83 "/\t\x7f\x85\u2028\ufeff\U0001f680'), max_size=3),
    st.booleans(),
    st.integers(1, 30),
)
def test_json_means_the_same_to_the_yaml_parser_wherever_it_is_cut(texts, is_ascii, size):
    document = json.dumps({"texts": texts}, ensure_ascii=is_ascii, indent="\t")
    stream = JsonAsYaml(io.BytesIO(document.encode()))

    assert yaml.safe_load(b"".join(iter(lambda: stream.read(size), b""))) == {"texts": texts}


async def test_a_digest_picks_its_version_from_the_range_and_refuses_any_other(chart_repo):
    archives = [build_chart("pinned", version, {}) for version in ("1.0.0", "1.1.0")]
    for archive in archives:
        chart_repo.publish(archive)

    def pinned(version):
        source = ChartSource(chart_repo.url, "pinned", version, digest=digest(archives[0]))
        return fetch_chart(source, LOOPBACK)

    chart = await pinned("^1")
    assert (chart.version, chart.remark) == ("1.0.0", "")
    with pytest.raises(ChartError, match=f"has the digest {digest(archives[1])}"):
        await pinned("1.1.0")


async def test_a_registry_takes_the_digest_that_helm_push_prints():
    answers = registry_pages("web", "1.0.0", OLD) | registry_pages("web", "1.1.0", NEW)
    pushed = digest(answers["/v2/web/manifests/1.0.0"].body)
    with serving(pages(answers)) as origin:
        url = origin.replace("http", "oci")
        for version, pin in (
            ("", pushed),
            ("^1", pushed),
            ("1.0.0", pushed),
            ("1.0.0", digest(OLD)),
        ):
            chart = await fetch(url, version, digest=pin)
            assert (chart.version, chart.digest) == ("1.0.0", digest(OLD))
        with pytest.raises(ChartError, match="not the one in chartDigest"):
            await fetch(url, "1.1.0", digest=pushed)
        with pytest.raises(ChartError, match=r"does not match ~1\.1"):
            await fetch(url, "~1.1", digest=pushed)


async def test_a_manifest_under_an_index_must_have_its_digest():
    answers = registry_pages("web", "1.0.0", OLD, under_index=True)
    listed = json.loads(answers["/v2/web/manifests/1.0.0"].body)["manifests"][1]["digest"]
    other = registry_pages("web", "1.1.0", NEW)
    answers[f"/v2/web/manifests/{listed}"] = Answer(200, other["/v2/web/manifests/1.1.0"].body)

    with (
        serving(pages(other | answers)) as url,
        pytest.raises(ChartError, match="not have the dig"),
    ):
        await fetch(url.replace("http", "oci"), "1.0.0")
