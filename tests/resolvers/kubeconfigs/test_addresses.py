import json
from base64 import b64decode

import pytest

from services.kubeconfigs.authority import proxy_authority
from tests.support.api.in_process import client_of
from tests.support.api.kubeconfigs import ISSUE, LIST, attach
from tests.support.pki import Authority

OURS, PUBLIC = "proxy.fleetgraph.internal", "https://fleet.example.com"
INGRESS = {"Host": "fleet.example.com", "X-Forwarded-Proto": "https"}
CA = Authority()
LEAF = CA.server("fleet.example.com")


@pytest.fixture(scope="module")
async def admin(operator):
    api = await operator.new_account()
    await attach(api, "prod")
    return api


@pytest.fixture
def ask(backend, admin, tmp_path):
    async def answer(headers, url=None, *, ca=False, chain=None, **settings):
        if ca:
            settings["tls_ca_file"] = CA.identity.write(tmp_path, "ca")[0]
        if chain:
            settings["tls_cert_file"], settings["tls_key_file"] = LEAF.write(tmp_path, "own")
            settings["tls_cert_file"].write_text(chain)
        body = {"query": ISSUE, "variables": {"k": {"serverUrl": url}}}
        async with client_of(backend, **settings) as http:
            return (await http.post("/graphql", json=body, headers=admin.headers | headers)).json()

    return answer


CASES = {
    "a laptop": ({"Host": "127.0.0.1:8000"}, {}, ("127.0.0.1:8000", "ours", OURS)),
    "IPv6": ({"Host": "[::1]:8000"}, {}, ("[::1]:8000", "ours", OURS)),
    "a Service on port 80": ({"Host": "fleetgraph"}, {}, ("fleetgraph:80", "ours", OURS)),
    "inside a container with a mapped port": (
        {"Host": "127.0.0.1:8000"},
        {"public_url": "http://localhost:9000"},
        ("localhost:9000", "ours", OURS),
    ),
    "an ingress": (INGRESS, {}, ("fleet.example.com", None, None)),
    "an ingress that says nothing, with a prefix and a private CA": (
        {"Host": "127.0.0.1:8000"},
        {"public_url": f"{PUBLIC}/fg/", "ca": True},
        ("fleet.example.com/fg", CA.pem, None),
    ),
    "a port-forward past the ingress": (
        {"Host": "localhost:8000"},
        {"public_url": PUBLIC, "url": "http://localhost:8000"},
        ("localhost:8000", "ours", OURS),
    ),
    "a public CA's certificate": (
        {},
        {"public_url": PUBLIC, "chain": LEAF.certificate_pem},
        ("fleet.example.com", None, None),
    ),
    "a certificate with its own root": (
        {},
        {"public_url": PUBLIC, "chain": LEAF.certificate_pem + CA.pem},
        ("fleet.example.com", LEAF.certificate_pem + CA.pem, None),
    ),
    "a port-forward to a certificate": (
        {"Host": "localhost:8443"},
        {"chain": LEAF.certificate_pem},
        ("localhost:8443", LEAF.certificate_pem, "fleet.example.com"),
    ),
}


@pytest.mark.parametrize(("headers", "options", "expected"), CASES.values(), ids=CASES)
async def test_the_address_and_its_trust(backend, admin, ask, headers, options, expected):
    text = (await ask(headers, **options))["data"]["infra_issueKubeconfig"]["text"]
    entry, (address, trusted, name) = json.loads(text)["clusters"][0]["cluster"], expected
    if trusted == "ours":
        trusted = (await proxy_authority(backend.store, backend.keys)).certificate

    assert entry["server"] == f"https://{address}/k8s/{admin.account}/prod"
    assert b64decode(entry.get("certificate-authority-data", "")).decode() == (trusted or "")
    assert entry.get("tls-server-name") == name


@pytest.mark.parametrize(
    ("headers", "url", "cause"),
    [
        (INGRESS | {"X-Forwarded-Proto": "http"}, None, "without TLS"),
        ({"Host": "a b"}, None, "is needed"),
        ({}, "https://me:secret@fleet.example.com", "without a user"),
    ],
)
async def test_nothing_is_issued_for_an_address_that_cannot_work(admin, ask, headers, url, cause):
    before = (await admin.one(LIST))["totalCount"]
    assert cause in (await ask(headers, url))["errors"][0]["message"]
    assert (await admin.one(LIST))["totalCount"] == before
