import hashlib
from dataclasses import replace

import pytest

from adapters.charts import fetch_chart
from entities.charts.chart import ChartError, ChartSource, RepoCredentials
from entities.egress import EgressPolicy
from tests.support.components.charts import build_chart, files_of

pytestmark = pytest.mark.slow

LOOPBACK = EgressPolicy(allow_loopback=True)
ARCHIVES = {
    version: build_chart("beacon", version, {"note.yaml": f"# {version}"})
    for version in ("1.9.0", "1.10.0+build.7", "2.0.0-rc.1")
}


@pytest.fixture(scope="module")
async def source(oci_registry):
    for archive in ARCHIVES.values():
        await oci_registry.publish(archive)
    credentials = RepoCredentials(oci_registry.username, oci_registry.password)
    return ChartSource(oci_registry.url, "beacon", "", credentials, oci_registry.ca_pem)


@pytest.mark.parametrize(
    ("wanted", "version"),
    [
        ("", "1.10.0+build.7"),
        ("1.9.0", "1.9.0"),
        ("v1.9.0", "1.9.0"),
        ("1.9", "1.9.0"),
        ("1.10.0", "1.10.0+build.7"),
        ("1.10.0+build.7", "1.10.0+build.7"),
        (">=1.0.0-0", "2.0.0-rc.1"),
    ],
)
async def test_what_helm_pushed_is_fetched_by_version_or_range(source, wanted, version):
    chart = await fetch_chart(replace(source, version=wanted), LOOPBACK)

    assert (chart.name, chart.version) == ("beacon", version)
    assert chart.digest == f"sha256:{hashlib.sha256(ARCHIVES[version]).hexdigest()}"
    assert files_of(chart.archive) == files_of(ARCHIVES[version])


@pytest.mark.parametrize("wanted", ["1.9.0", "~1.9"])
async def test_the_url_may_end_in_the_charts_name(source, wanted):
    whole = replace(source, repo_url=f"{source.repo_url}/beacon/", version=wanted)

    assert (await fetch_chart(whole, LOOPBACK)).version == "1.9.0"


async def test_a_project_may_be_named_like_its_chart(source, oci_registry):
    project = f"oci://{oci_registry.host}/beacon"
    await oci_registry.publish(build_chart("beacon", "7.0.0", {}), project)

    assert (await fetch_chart(replace(source, repo_url=project), LOOPBACK)).version == "7.0.0"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "becon"}, "no chart named becon; did you mean beacon"),
        ({"version": "3.0.0"}, "the newest are 2.0.0-rc.1, 1.10.0+build.7, 1.9.0"),
        ({"credentials": None}, "give credentials"),
        ({"credentials": RepoCredentials("pusher", "wrong")}, "check the username and password"),
        ({"ca_pem": None}, "is not trusted"),
        ({"ca_pem": "not a certificate"}, "give it as PEM text"),
        ({"plain_http": True}, "whether it needs TLS"),
    ],
)
async def test_a_mistake_is_permanent_and_names_its_remedy(source, change, message):
    with pytest.raises(ChartError) as raised:
        await fetch_chart(replace(source, **change), LOOPBACK)

    assert message in str(raised.value)
    assert raised.value.permanent
