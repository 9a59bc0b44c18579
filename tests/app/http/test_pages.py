"""Serving, from a small bundle that the tests write."""

import pytest

from app.http import pages
from tests.support.api.in_process import client_of

HTML = {"Accept": "text/html,*/*"}
SCRIPT = "console.log('a script');" * 100


@pytest.fixture
def http(operator, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "BUNDLE", tmp_path)
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/main-Ab_1.js").write_text(SCRIPT)
    for name in ("index", "graphiql"):
        (tmp_path / f"{name}.html").write_text(f'{name} <script src="./assets/main-Ab_1.js">')
    return operator.http


@pytest.mark.parametrize(
    ("path", "entry"),
    [
        ("/", "index"),
        ("/ui", "index"),
        ("/ui/", "index"),
        ("/ui/clusters/a%2Fb/pods?search=a/b", "index"),
        ("/graphql", "graphiql"),
    ],
)
async def test_a_page_finds_its_assets_under_any_prefix(http, path, entry):
    response = await http.get(path, headers=HTML)
    assert response.text.startswith(entry)
    behind_a_proxy = http.base_url.join(f"/fleet{path}")
    assert behind_a_proxy.join(response.text.split('"')[1]).path == "/fleet/assets/main-Ab_1.js"
    assert response.headers["cache-control"] == "no-cache"


@pytest.mark.parametrize("path", ["/", "/graphql", "/assets/main-Ab_1.js"])
async def test_the_policy_allows_no_inline_script_no_eval_and_no_other_host(http, path):
    headers = (await http.get(path, headers=HTML)).headers
    policy = dict(each.split(" ", 1) for each in headers["content-security-policy"].split("; "))
    assert (policy["default-src"], policy["script-src"]) == ("'none'", "'self'")
    assert policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert ("'unsafe-inline'" in policy.pop("style-src")) == (path == "/graphql")
    assert set(" ".join(policy.values()).split()) == {"'none'", "'self'", "data:"}
    assert headers["x-content-type-options"] == "nosniff"
    assert "strict-transport-security" not in headers


async def test_the_public_https_address_asks_browsers_to_stay_on_https(backend):
    async with client_of(backend, public_url="https://ops.example.com") as http:
        response = await http.get("/", headers={"Host": "ops.example.com"})
    assert "strict-transport-security" in response.headers


@pytest.mark.parametrize(
    ("accepted", "encoding"), [("br, gzip;q=0.5", "gzip"), ("gzip;q=0", None), ("identity", None)]
)
async def test_an_asset_is_kept_for_a_year_and_compressed_on_request(http, accepted, encoding):
    response = await http.get("/assets/main-Ab_1.js", headers={"Accept-Encoding": accepted})
    assert (response.text, response.headers.get("content-encoding")) == (SCRIPT, encoding)
    assert response.headers["content-type"].startswith("text/javascript")
    assert response.headers["cache-control"] == "public, max-age=31536000, immutable"
    assert response.headers["vary"] == "Accept-Encoding"


@pytest.mark.parametrize("name", ["gone.js", "..%2Findex.html", "%2e%2e", "a%00b", "a" * 300])
async def test_only_the_bundles_assets_are_served(http, name):
    response = await http.get(f"/assets/{name}")
    assert response.status_code == 404
    assert "immutable" not in response.headers.get("cache-control", "")


async def test_without_a_bundle_the_pages_say_how_to_build_it(http, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "BUNDLE", tmp_path / "missing")
    for path in ("/", "/graphql"):
        response = await http.get(path, headers=HTML)
        assert (response.status_code, "make web" in response.text) == (503, True)
    assert (await http.get("/graphql?query={__typename}", headers=HTML)).json()["data"]
