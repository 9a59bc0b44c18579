"""Requests to every route, with a damaged target, header or body, written straight to a socket."""

import asyncio
import base64
import json
from contextlib import closing, suppress
from urllib.parse import quote, urlencode

from entities.access.session import SESSION_PREFIX
from entities.agents.bundle import MANIFEST_PATH, PROGRAM_PATH
from entities.vpns.gateway_protocol import CLUSTER_PATH, HUB_PATH
from tests.support.api.sample_records import NAME
from tests.system.chaos.generated import odd_values
from tests.system.chaos.generated.sample_account import sample_account
from tests.system.chaos.generated.tally import a_few_at_once

_KEY = base64.b64encode(bytes(range(32))).decode()
_HEADERS = {
    "Accept": "application/graphql-response+json;q=0.9, text/html;q=1",
    "Accept-Encoding": "gzip, br;q=0.5",
    "Content-Type": "application/json; charset=utf-8",
    "Cookie": f'hotspot-session={SESSION_PREFIX}a; kloudlite-account="a"',
    "Host": "127.0.0.1:1",
    "Origin": "https://app.example.com",
    "Access-Control-Request-Method": "POST",
    "Sec-Fetch-Site": "same-origin",
    "Idempotency-Key": '"a-key"',
    "If-None-Match": 'W/"a"',
    "If-Modified-Since": "Thu, 01 Jan 1970 00:00:00 GMT",
    "Range": "bytes=0-1,5-",
    "X-Account": "default",
    "X-Request-Id": "a-request",
    "X-Forwarded-For": "203.0.113.7, [2001:db8::1]:80",
    "X-Forwarded-Proto": "https",
    "traceparent": f"00-{'1' * 32}-{'2' * 16}-01",
}
_PAGES = ("/", "/ui/clusters", "/assets/a.js", "/healthz", "/readyz", "/agent/tunnel")
_METHODS = ("GET", "POST", "HEAD", "PUT", "DELETE", "OPTIONS", "PATCH")


async def send_http(sealed, chance, tally, count):
    async with sample_account(sealed, tally) as sample:
        good = await _good_requests(sample.admin)
        await a_few_at_once(
            _exchange(sealed.server.port, tally, _damaged(chance, *chance.choice(good)))
            for _ in range(count)
        )


async def _good_requests(api):
    """A method, a path, its parameters, a credential and a body."""
    issue = """mutation ($vpn: String, $cluster: String) {
      infra_issueVPNGatewayCredential(gvpn: $vpn, clusterName: $cluster) { secret }
    }"""
    hub = (await api.one(issue, vpn=NAME))["secret"]
    gateway = (await api.one(issue, cluster=NAME))["secret"]
    read = """query Q($n: String!) { a: infra_getBYOKCluster(name: $n) { ...F } }
    fragment F on BYOKCluster { id @skip(if: false) }"""
    write = """mutation Q($n: String!) {
      infra_updateBYOKCluster(clusterName: $n, labels: {a: "b"}) { id }
    }"""
    rest = {"variables": {"n": NAME}, "operationName": "Q", "extensions": {}}
    seen = {"publicKey": _KEY, "at": "2020-01-01T00:00:00Z", "endpoint": "203.0.113.7:1"}
    report = {"stopping": False, "endpoint": "a.invalid:1", "sightings": [seen]}
    return [
        *[
            ("POST", "/graphql", {}, api.token, {"query": each} | rest)
            for each in (read, write) * 3
        ],
        *[("GET", "/query", {"query": read} | rest, api.token, None)] * 2,
        ("POST", "/graphql", {}, None, {"query": '{ __type(name: "Cluster") { name } }'}),
        *[("POST", "/auth/session", {}, None, {key: api.token}) for key in ("token", "code")],
        *[(method, "/auth/session", {}, None, None) for method in ("GET", "DELETE")],
        ("GET", "/auth/providers", {}, None, None),
        ("GET", "/auth/login/a", {"next": "/ui/clusters?a=b"}, None, None),
        ("GET", "/auth/callback/a", {"code": "a", "state": "b", "error": "c"}, None, None),
        *[("POST", HUB_PATH, {}, hub, report)] * 2,
        ("POST", CLUSTER_PATH, {}, gateway, {"publicKey": _KEY}),
        ("GET", HUB_PATH, {}, hub, None),
        ("GET", CLUSTER_PATH, {}, gateway, None),
        *[("GET", path, {}, None, None) for path in (*_PAGES, MANIFEST_PATH, PROGRAM_PATH)],
    ]


def _damaged(chance, method, path, parameters, credential, body):
    headers = {"Host": "127.0.0.1", "Content-Type": "application/json"}
    headers |= {"Authorization": f"Bearer {credential}"} if credential else {}
    roll, text = chance.random(), "" if body is None else json.dumps(body)
    if roll < 0.4 and body:
        text = json.dumps(odd_values.damaged(chance, body))
    elif roll < 0.5 and body:
        text = odd_values.edited(chance, text)
    elif roll < 0.4 and parameters:
        parameters = parameters | {
            k: odd_values.damaged(chance, parameters[k]) for k in chance.sample(list(parameters), 1)
        }
    elif 0.5 <= roll < 0.6:
        path = "/" + quote(_bytes(odd_values.edited(chance, path[1:])), safe="/%")
    elif 0.6 <= roll < 0.63:
        method = chance.choice(_METHODS)
    elif 0.63 <= roll < 0.7:
        forged = _forged_credential(chance, credential)
        headers |= chance.choice(
            ({"Authorization": f"Bearer {forged}"}, {"Cookie": f"hotspot-session={forged}"})
        )
    else:
        for name in chance.sample(list(_HEADERS), 2):
            headers[name] = chance.choice((_HEADERS[name], odd_values.text(chance, _HEADERS[name])))
    pairs = {k: _bytes(v if isinstance(v, str) else json.dumps(v)) for k, v in parameters.items()}
    target, content = path + (f"?{urlencode(pairs)}" if pairs else ""), _bytes(text)
    framing = f"Connection: close\r\nContent-Length: {len(content)}"
    lines = [
        f"{name}: {value}".replace("\n", " ").replace("\r", " ") for name, value in headers.items()
    ]
    return _bytes("\r\n".join([f"{method} {target} HTTP/1.1", framing, *lines, "", ""])) + content


def _forged_credential(chance, real):
    if real and chance.random() < 0.4:
        return odd_values.edited(chance, real)
    parts = odd_values.damaged(chance, [{"alg": "RS256"}, {"iss": "https://a.invalid"}, "a"])
    parts = parts if isinstance(parts, list) else [parts]
    encoded = (base64.urlsafe_b64encode(json.dumps(each).encode()).decode() for each in parts)
    return ".".join(each.rstrip("=") for each in encoded)


def _bytes(text):
    return text.encode(errors="surrogatepass")


async def _exchange(port, tally, request):
    async with tally.patience(request):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        answer = b""
        # A server that refuses a request's head may hang up under the rest.
        with closing(writer), suppress(ConnectionError):
            writer.write(request)
            while chunk := await reader.read(2**16):
                answer += chunk
        status = int(answer[9:12] or 0)
        if status >= 500 or b'"code":"INTERNAL"' in answer:
            tally.fault(f"HTTP {status}", request)
        elif not status and len(request) < 2**16:
            tally.fault("no answer", request)
        tally.note(str(status), is_deep=200 <= status < 400 and b'"errors"' not in answer[:1000])
