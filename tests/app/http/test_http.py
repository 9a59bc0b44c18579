import pytest

from tests.support.api.in_process import Api

ME = {"query": "{ infra_me { accountName } }"}
JSON = {"Content-Type": "application/json"}


def code(response):
    return response.json()["errors"][0]["extensions"]["code"]


@pytest.mark.parametrize("path", ["/graphql", "/query"])
async def test_queries_work_by_post_and_get(api, path):
    expected = {"data": {"infra_me": {"accountName": api.account}}}
    assert (await api.http.post(path, json=ME, headers=api.headers)).json() == expected
    assert (await api.http.get(path, params=ME, headers=api.headers)).json() == expected


async def test_a_mutation_cannot_be_sent_by_get(api):
    query = {"query": 'mutation { infra_deleteBYOKCluster(name: "c") }'}
    response = await api.http.get("/graphql", params=query, headers=api.headers)
    assert (response.status_code, response.headers["allow"]) == (405, "POST")


@pytest.mark.parametrize(
    ("body", "status", "expected"),
    [
        (b"", 400, "BAD_INPUT"),
        (b'{"query": ', 400, "BAD_INPUT"),
        (b"\xff\xfe{\x00", 400, "BAD_INPUT"),
        (b'[{"query": "{ __typename }"}]', 400, "BAD_INPUT"),
        (b'{"query": 7}', 400, "BAD_INPUT"),
        (b'{"query": "{ __typename }", "variables": "x"}', 400, "BAD_INPUT"),
        (b'{"query": "\\ud800"}', 400, "BAD_INPUT"),
        (b'{"query": "{ __typename }", "variables": {"a": NaN}}', 400, "BAD_INPUT"),
        (
            b'{"query": "", "variables": ' + b'{"a":' * 200 + b"1" + b"}" * 201,
            400,
            "LIMIT_EXCEEDED",
        ),
        (b"[" * 100_000 + b"]" * 100_000, 400, "LIMIT_EXCEEDED"),
        (b'{"query": "", "variables": {"a": [' + b"1," * 100_000 + b"1]}}", 400, "LIMIT_EXCEEDED"),
        (b" " * (4 * 1024 * 1024 + 1), 413, "LIMIT_EXCEEDED"),
    ],
    ids=range(12),
)
async def test_a_malformed_body_gets_a_clear_error(api, body, status, expected):
    response = await api.http.post("/graphql", content=body, headers=api.headers | JSON)
    assert (response.status_code, code(response)) == (status, expected)


async def test_a_body_saved_with_a_byte_order_mark_is_read(api):
    body = '{"query": "{ __typename }"}'.encode("utf-8-sig")
    response = await api.http.post("/graphql", content=body, headers=JSON)
    assert response.json() == {"data": {"__typename": "Query"}}


async def test_a_browser_gets_graphiql(api):
    response = await api.http.get("/graphql", headers={"Accept": "text/html,*/*"})
    assert "GraphiQL" in response.text


async def test_a_fragment_does_not_pass_for_introspection(api):
    hidden = "{ __typename ... { ...f } } fragment f on Query { __schema: infra_me { role } }"
    assert (await Api(api.http, None).post(hidden)).status_code == 401


@pytest.mark.parametrize("header", ["Basic abc", "Bearer", "fg_token"])
async def test_a_malformed_authorization_header_is_explained(api, header):
    response = await api.http.post("/graphql", json=ME, headers={"Authorization": header})
    assert response.status_code == 401
    assert "Bearer TOKEN" in response.text


@pytest.mark.parametrize(
    ("browser", "status"),
    [
        ({}, 200),
        ({"Origin": "http://127.0.0.1"}, 200),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://behind.a.proxy"}, 200),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
async def test_cookies_work_only_from_the_servers_own_pages(api, operator, browser, status):
    cookie = {"Cookie": f"hotspot-session={operator.token}; kloudlite-account={api.account}"}
    response = await api.http.post("/graphql", json=ME, headers=cookie | browser)
    assert response.status_code == status
    assert (api.account in response.text) == (status == 200)
