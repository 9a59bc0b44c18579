import asyncio
import gzip
import hashlib
import socket
import tracemalloc
from dataclasses import replace
from ipaddress import ip_network

import aiohttp
import pytest
import yaml

from adapters.charts import fetch_chart, index_cache, limits
from entities.charts.chart import ChartError, ChartSource, RepoCredentials
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, canned, serving
from tests.support.components.charts import basic_header, build_chart, files_of, offline_helm
from tests.support.waiting import eventually, free_port

LOOPBACK = EgressPolicy(allow_loopback=True)
ARCHIVE = build_chart("web", "1.0.0", {"note.yaml": "# web"})
DIGEST = hashlib.sha256(ARCHIVE).hexdigest()
CREDENTIALS = RepoCredentials("reader", "hunter2")


def index(url="web.tgz", **fields):
    entry = {"name": "web", "version": "1.0.0", "urls": [url], "digest": DIGEST, **fields}
    return Answer(200, yaml.safe_dump({"apiVersion": "v1", "entries": {"web": [entry]}}))


def site(pages, requests=None):
    def respond(request):
        if requests is not None:
            requests.append(request)
        return pages.get(request.target, Answer(404))

    return serving(respond)


def redirect(location):
    return Answer(302, headers={"Location": location})


async def fetch(url, name="web", version="", policy=LOOPBACK, **options):
    return await fetch_chart(ChartSource(url, name, version, **options), policy)


async def failure(url, *arguments, **options):
    with pytest.raises(ChartError) as raised:
        await fetch(url, *arguments, **options)
    return raised.value


@pytest.fixture(scope="module")
def lantern(chart_repo):
    for version in ("0.9.0", "1.2.0", "v1.10.0", "1.9.0+a", "1.9.0+b", "2.0.0-rc.1", "0.8"):
        chart_repo.publish(build_chart("lantern", version, {}))
    return chart_repo


@pytest.fixture
def parses(monkeypatch):
    calls, parse = [], index_cache.parse_index
    monkeypatch.setattr(index_cache, "parse_index", lambda *args: calls.append(1) or parse(*args))
    return calls


@pytest.mark.parametrize("wanted", ["", "1.10.0", "~1.2", "1.9.0+b", ">1.0.0-0", "<0.9"])
async def test_a_range_resolves_to_the_chart_that_helm_picks(lantern, tmp_path, wanted):
    shown = await offline_helm(
        tmp_path, "show", "chart", "lantern", f"--repo={lantern.url}", f"--version={wanted}"
    )

    chart = await fetch(lantern.url, "lantern", wanted)

    assert chart.version == chart.app_version == yaml.safe_load(shown)["version"]


async def test_an_unknown_chart_or_version_gets_suggestions(lantern):
    assert "did you mean lantern" in str(await failure(lantern.url, "Lanten"))
    assert "newest are 2.0.0-rc.1, v1.10.0, " in str(await failure(lantern.url, "lantern", "^3"))


async def test_a_private_index_is_never_served_on_another_callers_rights(lantern):
    good = RepoCredentials(lantern.username, lantern.password)
    assert await fetch(lantern.private_url, "lantern", credentials=good)

    anonymous = await failure(lantern.private_url, "unlisted")
    wrong = await failure(lantern.private_url, "unlisted", credentials=CREDENTIALS)

    assert "give credentials" in str(anonymous)
    assert "check the username and password" in str(wrong)


async def test_a_version_published_a_moment_ago_is_found(chart_repo, parses):
    for version in ("1.0.0", "1.1.0"):
        chart_repo.publish(build_chart("fresh", version, {}))
        for _ in range(2):
            assert (await fetch(chart_repo.url, "fresh")).version == version

    assert len(parses) == 2
    assert "If-None-Match" in chart_repo.requests[-2].headers


async def test_twenty_callers_share_one_parse_even_without_an_etag(parses):
    requests = []
    pages = {"/index.yaml": index(description="twenty"), "/web.tgz": Answer(200, ARCHIVE)}
    with site(pages, requests) as url:
        charts = await asyncio.gather(*(fetch(url) for _ in range(20)))

    assert {chart.digest for chart in charts} == {f"sha256:{DIGEST}"}
    assert len(parses) == 1
    assert sum(request.target == "/index.yaml" for request in requests) < 20


async def test_a_cancelled_caller_does_not_fail_those_waiting_behind_it(monkeypatch):
    entered, refresh = asyncio.Event(), index_cache._refreshed

    async def first_hangs(*arguments):
        if not entered.is_set():
            entered.set()
            await asyncio.Event().wait()
        return await refresh(*arguments)

    monkeypatch.setattr(index_cache, "_refreshed", first_hangs)
    with site({"/index.yaml": index(), "/web.tgz": Answer(200, ARCHIVE)}) as url:
        first = asyncio.create_task(fetch(url))
        await entered.wait()
        second = asyncio.create_task(fetch(url))
        await eventually(lambda: any(q.arrivals == 2 for q in index_cache._queues.values()))
        first.cancel()

        assert (await second).version == "1.0.0"


@pytest.mark.parametrize(
    ("listed", "target"),
    [
        ("web.tgz", "/a/b/web.tgz"),
        ("../my web.tgz", "/a/my%20web.tgz"),
        ("/web.tgz?signature=a%2Fb%3D", "/web.tgz?signature=a%2Fb%3D"),
    ],
)
async def test_a_relative_url_starts_from_the_repository(listed, target):
    with site({"/a/b/index.yaml": index(listed), target: Answer(200, ARCHIVE)}) as url:
        assert files_of((await fetch(f"{url}/a/b")).archive) == files_of(ARCHIVE)


@pytest.mark.parametrize("by_redirect", [False, True])
async def test_credentials_go_to_the_repositorys_own_origin_alone(by_redirect):
    own, foreign = [], []
    with site({"/web.tgz": Answer(200, ARCHIVE)}, foreign) as storage:
        pages = {
            "/index.yaml": redirect("/moved.yaml"),
            "/moved.yaml": index("web.tgz" if by_redirect else f"{storage}/web.tgz"),
            "/web.tgz": redirect(f"{storage}/web.tgz"),
        }
        with site(pages, own) as url:
            await fetch(url, credentials=CREDENTIALS)

    assert {r.headers.get("Authorization") for r in own} == {basic_header("reader", "hunter2")}
    assert [r.headers.get("Authorization") for r in foreign] == [None]


async def test_the_policy_covers_the_repository_and_its_redirects():
    requests = []
    with site({}, requests) as url:
        assert "own machine" in str(await failure(url, policy=EgressPolicy()))
    assert not requests

    only_first = EgressPolicy(allow_only=(ip_network("127.0.0.1/32"),))
    with socket.create_server(("127.0.0.2", 0)) as other:
        location = f"http://127.0.0.2:{other.getsockname()[1]}/index.yaml"
        with site({"/index.yaml": redirect(location)}) as url:
            error = await failure(url, policy=only_first)
    assert "outside FLEETGRAPH_EGRESS_ALLOW" in str(error)
    assert error.permanent


async def test_a_compressed_index_is_decoded_and_a_mislabelled_archive_is_not():
    encoded = {"Content-Encoding": "gzip"}
    pages = {
        "/index.yaml": Answer(200, gzip.compress(index().body.encode()), encoded),
        "/web.tgz": Answer(200, ARCHIVE, encoded),
    }
    with site(pages) as url:
        assert (await fetch(url)).digest == f"sha256:{DIGEST}"


@pytest.mark.parametrize(
    "text",
    [
        '{"entries":{"web":[{"urls":["web.tgz"],"version":"1.10"}]}}',
        "entries:\n  web:\n  - {appVersion: &v 1.10, version: *v, urls: [web.tgz], digest: null}",
        "entries:\n  old:\n  web:\n  - null\n  - {version: latest, urls: [x]}\n  - {version: 9}\n"
        "  - dependencies: [{version: 8.0.0}]\n    version: 1.10\n    urls: [web.tgz, x]\n",
    ],
)
async def test_an_untidy_index_is_read_with_its_versions_as_text(text):
    with site({"/index.yaml": Answer(200, text), "/web.tgz": Answer(200, ARCHIVE)}) as url:
        assert (await fetch(url)).version == "1.10"


@pytest.mark.parametrize(
    ("answer", "message", "permanent"),
    [
        (Answer(404, "hunter2"), "HTTP 404 for index.yaml", True),
        (Answer(403, "hunter2"), "check the username", True),
        (Answer(429, "hunter2"), "try later", False),
        (Answer(503, "hunter2"), "try later", False),
        (Answer(200, "hunter2", {"Content-Length": 99}), "broke off", False),
        (Answer(200, "<html>hunter2</html>"), "not a valid chart index", True),
        (Answer(200, ""), "not a valid chart index", True),
        (Answer(200, b"entries: \xff"), "not a valid chart index", True),
        (Answer(200, "entries:\n  hunter2: [}"), "(line 2)", True),
        (Answer(200, "a: " + "[" * 100_000), "not a valid chart index", True),
        (redirect("/index.yaml"), "redirected more than 10 times", True),
        (redirect("file:///hunter2"), "not an http:// or https:// URL", True),
        (index("file:///hunter2"), "not an http:// or https:// URL", True),
        (index("http://[hunter2"), "not an http:// or https:// URL", True),
        (index("oci://hunter2"), "malformed oci:// URL", True),
        (index("gone.tgz?key=hunter2"), "HTTP 404 for the archive of web 1.0.0", True),
        (index("index.yaml", digest=""), "not a gzipped tar file", True),
    ],
)
async def test_a_bad_answer_is_explained_and_never_quoted(answer, message, permanent):
    with site({"/index.yaml": answer, "/web.tgz": Answer(200, ARCHIVE)}) as url:
        error = await failure(url, credentials=CREDENTIALS)

    assert message in str(error)
    assert "hunter2" not in str(error)
    assert error.permanent is permanent


@pytest.mark.parametrize(
    ("limit", "value"), [("INDEX_BYTES", 50), ("INDEX_VERSIONS", 0), ("ARCHIVE_BYTES", 50)]
)
async def test_an_oversized_download_is_refused(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with site({f"/{limit}/index.yaml": index("/web.tgz"), "/web.tgz": Answer(200, ARCHIVE)}) as url:
        error = await failure(f"{url}/{limit}")

    assert "smaller" in str(error)
    assert error.permanent


@pytest.mark.parametrize(
    ("limit", "message"),
    [("chart_silence_timeout", "in time"), ("chart_fetch_timeout", "took more than")],
)
async def test_a_silent_server_is_given_up_for_now(timing, limit, message):
    timing(**{limit: 0.1})
    with canned(None) as (url, _):
        error = await failure(url)

    assert message in str(error)
    assert not error.permanent


async def test_network_failures_are_temporary(monkeypatch):
    async def no_such_name(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(aiohttp.DefaultResolver, "resolve", no_such_name)
    unresolved = await failure(f"http://localhost:{free_port()}")
    closed = await failure(f"http://127.0.0.1:{free_port()}")

    assert "does not resolve" in str(unresolved)
    assert "cannot connect" in str(closed)
    assert not unresolved.permanent
    assert not closed.permanent


async def test_a_fetched_chart_is_vetted(chart_repo):
    files = {"values.schema.json": '{"$ref": "other.json"}'}
    chart_repo.publish(build_chart("prying", "1.0.0", {}, files=files))

    assert "refers to a local file" in str(await failure(chart_repo.url, "prying"))


async def test_a_refusal_does_not_keep_what_was_unpacked():
    files = {"zeros": bytes(20 * limits.MIB), "values.schema.json": "{"}
    pages = {"/web.tgz": Answer(200, build_chart("web", "1.0.0", {}, files=files))}
    with site(pages | {"/index.yaml": index(digest="")}) as url:
        tracemalloc.start()
        try:
            error = await failure(url)
            kept, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

    assert "not valid JSON" in str(error)
    assert kept < 5 * limits.MIB < 20 * limits.MIB < peak


@pytest.mark.parametrize("change", [{"repo_url": "/srv"}, {"name": "../x"}, {"version": "new"}])
async def test_a_source_that_skipped_validation_is_refused(chart_repo, change):
    with pytest.raises(ChartError, match="source is not valid"):
        await fetch_chart(replace(ChartSource(chart_repo.url, "web", ""), **change), LOOPBACK)
