"""What hosted registries do and the local one does not: tokens, paging, redirects and damage."""

import hashlib
import json
import ssl
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from adapters.charts import fetch_chart, limits
from entities.charts.chart import ChartError, ChartSource, RepoCredentials
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, canned, serving
from tests.support.components.charts import basic_header, build_chart, offline_helm
from tests.support.pki import Authority

LOOPBACK = EgressPolicy(allow_loopback=True)
CREDENTIALS = RepoCredentials("reader", "hunter2")
ARCHIVE = build_chart("web", "1.1.0+b", {})
CONFIG = b'{"name": "web", "version": "1.1.0+b", "apiVersion": "v2"}'
TAGS = "/v2/team/web/tags/list"
MANIFEST = "/v2/team/web/manifests/1.1.0_b"


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def manifest(layer_type="application/vnd.cncf.helm.chart.content.v1.tar+gzip"):
    def descriptor(media_type, content):
        return {"mediaType": media_type, "digest": digest(content), "size": len(content)}

    config = descriptor("application/vnd.cncf.helm.config.v1+json", CONFIG)
    layers = [descriptor(layer_type, ARCHIVE)]
    body = json.dumps({"schemaVersion": 2, "config": config, "layers": layers}).encode()
    media_type = "application/vnd.oci.image.manifest.v1+json"
    return Answer(200, body, {"Docker-Content-Digest": digest(body), "Content-Type": media_type})


@pytest.fixture
def hosted():
    """A registry whose token service and storage are on a second origin."""
    pages = {
        "/token": Answer(200, '{"token": "granted"}'),
        "/storage?signature=a%2Fb": Answer(200, ARCHIVE),
        TAGS: Answer(200, '{"tags": ["1.0.0", "9"]}', {"Link": f'<{TAGS}?last=9>; rel="next"'}),
        f"{TAGS}?last=9": Answer(200, '{"tags": ["1.1.0_b", "latest"]}'),
        MANIFEST: manifest(),
        f"/v2/team/web/manifests/{digest(manifest().body)}": manifest(),
        f"/v2/team/web/blobs/{digest(CONFIG)}": Answer(200, CONFIG),
    }
    outside = []

    def second_origin(request):
        outside.append(request)
        return pages["/token" if request.target.startswith("/token") else request.target]

    def registry(request):
        if request.headers.get("Authorization") == "Bearer granted":
            return pages.get(request.target, Answer(404))
        challenge = f'Bearer realm="{other}/token",service="hub",scope="repository:team/web:pull"'
        return Answer(401, headers={"WWW-Authenticate": challenge})

    with serving(second_origin) as other, serving(registry) as own:
        storage = {"Location": f"{other}/storage?signature=a%2Fb"}
        pages[f"/v2/team/web/blobs/{digest(ARCHIVE)}"] = Answer(307, headers=storage)
        url = own.replace("http", "oci") + "/team"
        yield SimpleNamespace(url=url, pages=pages, outside=outside, respond=registry)


def fetch(url, version="", credentials=CREDENTIALS):
    return fetch_chart(ChartSource(url, "web", version, credentials, plain_http=True), LOOPBACK)


@pytest.mark.parametrize(
    ("credentials", "login"), [(CREDENTIALS, basic_header("reader", "hunter2")), (None, None)]
)
async def test_one_token_serves_all_pages_and_storage_never_sees_it(hosted, credentials, login):
    chart = await fetch(hosted.url, credentials=credentials)

    assert (chart.version, chart.digest) == ("1.1.0+b", digest(ARCHIVE))
    token, storage = hosted.outside
    assert token.headers.get("Authorization") == login
    assert parse_qs(urlsplit(token.target).query) == {
        "service": ["hub"],
        "scope": ["repository:team/web:pull"],
    }
    assert "Authorization" not in storage.headers


async def test_an_exact_version_needs_no_list_of_tags(hosted):
    hosted.pages[TAGS] = Answer(403)
    hosted.pages["/token"] = Answer(200, '{"access_token": "granted"}')

    assert (await fetch(hosted.url, "1.1.0+b")).digest == digest(ARCHIVE)


async def test_an_index_may_point_into_a_registry_which_gets_no_credentials(hosted):
    entry = {"version": "1.1.0+b", "urls": [f"{hosted.url}/web:1.1.0_b"], "digest": digest(ARCHIVE)}
    with canned(Answer(200, {"entries": {"web": [entry]}})) as (url, _):
        assert (await fetch(url)).digest == digest(ARCHIVE)

    assert [request.headers.get("Authorization") for request in hosted.outside] == [None, None]


async def test_storage_cannot_ask_for_the_password(hosted):
    with canned(Answer(200, {"token": "granted"})) as (stranger, requests):
        challenge = {"WWW-Authenticate": f'Bearer realm="{stranger}"'}
        hosted.pages["/storage?signature=a%2Fb"] = Answer(401, headers=challenge)
        with pytest.raises(ChartError, match="HTTP 401 for the archive"):
            await fetch(hosted.url)

    assert not requests


async def test_a_password_is_not_sent_from_tls_to_a_plain_token_service(hosted, tmp_path):
    authority, tls = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.server("127.0.0.1").write(tmp_path, "serving"))
    with serving(hosted.respond, tls) as origin:
        url = origin.replace("https", "oci") + "/team"
        with pytest.raises(ChartError, match="without TLS"):
            await fetch_chart(ChartSource(url, "web", "", CREDENTIALS, authority.pem), LOOPBACK)

    assert not hosted.outside


async def test_a_registry_without_tls_must_be_asked_for(hosted):
    with pytest.raises(ChartError, match="ask for plain HTTP"):
        await fetch_chart(ChartSource(hosted.url, "web", ""), LOOPBACK)


@pytest.mark.parametrize(
    ("page", "answer", "message"),
    [
        ("/token", Answer(401, "hunter2"), "check the username and password"),
        ("/token", Answer(200, '{"token": "hunter2\\r\\n"}'), "like an OCI registry"),
        (TAGS, Answer(200, "<html>hunter2"), "like an OCI registry"),
        (TAGS, Answer(200, '{"tags": "hunter2"}'), "like an OCI registry"),
        (TAGS, Answer(200, '{"tags": null}'), "has no chart named web"),
        (TAGS, Answer(200, '{"tags": ["a"]}', {"Link": f"<{TAGS}>; rel=next"}), "exact version"),
        (MANIFEST, manifest("application/vnd.oci.image.layer.v1.tar+gzip"), "not a Helm chart"),
        (MANIFEST, Answer(200, "{}", manifest().headers), "does not have the digest"),
        ("/storage?signature=a%2Fb", Answer(200, ARCHIVE + b"!"), "does not have the digest"),
    ],
)
async def test_a_bad_answer_is_explained_and_never_quoted(
    hosted, monkeypatch, page, answer, message
):
    monkeypatch.setattr(limits, "TAG_PAGES", 3)
    hosted.pages[page] = answer

    with pytest.raises(ChartError, match=message) as raised:
        await fetch(hosted.url)

    assert "hunter2" not in str(raised.value)
    assert raised.value.permanent


async def test_helm_takes_the_same_chart_from_this_registry(hosted, tmp_path):
    await offline_helm(tmp_path, "pull", f"{hosted.url}/web", "--plain-http", "-d", tmp_path)

    assert [path.read_bytes() for path in tmp_path.glob("*.tgz")] == [ARCHIVE]
