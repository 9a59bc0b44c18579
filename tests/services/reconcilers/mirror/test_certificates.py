"""The certificates of a real API server's TLS Secrets."""

import secrets
from datetime import datetime

import pytest

from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of
from tests.support.api.operations import attach, detach_all
from tests.support.secret_samples import KEY_PEM, apply_all, certificate, in_days, tls_secret
from tests.support.seeding import ingress
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

NAMESPACE = f"tls-{secrets.token_hex(4)}"
LIST = """query ($search: SearchTlsCertificates, $page: CursorPaginationIn) {
  infra_listTlsCertificates(search: $search, pagination: $page) {
    pageInfo { hasNextPage endCursor }
    edges { node {
      id displayName state subject issuer names nameCount notAfter expiresAt chain { subject }
      ingresses { edges { node { displayName tlsCertificates { displayName } } } }
    } }
  }
}"""
SHOP = certificate("shop", "Shop.Example.test", "192.0.2.7", "2001:db8::1", issuer="middle")
CHAINS = {
    "plain": SHOP,
    "wildcard": certificate("any", "*.example.test", "xn--bcher-kva.test", days=20),
    "ended": certificate("ended", days=-1),
    "short-chain": SHOP + certificate("ca", days=900) + certificate("middle", days=10),
    "bundle": SHOP + certificate("middle", days=-5) + certificate("middle", days=200),
    "with-key": KEY_PEM + SHOP + certificate("unrelated", days=-5),
    "crowded": certificate("crowded", *(f"n{number}.test" for number in range(1001))),
    "only-key": KEY_PEM,
    "disguised-key": KEY_PEM.replace("PRIVATE KEY", "CERTIFICATE"),
    "garbage": b"\xff\x00 placeholder",
    "empty": "",
    "blank": "\n",
}
LIKE_SHOP = {"plain", "short-chain", "bundle", "with-key"}


@pytest.fixture(scope="module")
async def api(live_backend, control_plane):
    await control_plane.kubectl("create", "namespace", NAMESPACE)
    served = ingress("web", NAMESPACE)
    served["spec"]["tls"] = [{"secretName": it} for it in ("plain", "absent", "plain")] + [{}]
    opaque = tls_secret("opaque", NAMESPACE, SHOP) | {"type": "Opaque"}
    made = (tls_secret(name, NAMESPACE, chain) for name, chain in CHAINS.items())
    await apply_all(control_plane, served, opaque, *made)
    async with client_of(live_backend) as http:
        api = await Api(http, OPERATOR_TOKEN).new_account()
        await attach(api, "home", control_plane.kubeconfig)
        yield api
        await detach_all(api)
    await control_plane.kubectl("delete", "ingress", "web", f"--namespace={NAMESPACE}")


def within(**search):
    return search | {"namespace": {"matchType": "exact", "exact": NAMESPACE}}


async def found(api, **search):
    nodes = await api.nodes(LIST, search=within(**search), page={})
    return {each["displayName"]: each for each in nodes}


async def test_each_secret_gives_its_first_certificate_or_says_why_not(api):
    stored = await found(api)
    others = {name: it["state"] for name, it in stored.items() if it["state"] != "READABLE"}

    assert stored.keys() == CHAINS.keys()
    assert others == dict.fromkeys(("empty", "blank"), "EMPTY") | dict.fromkeys(
        ("only-key", "disguised-key", "garbage"), "UNREADABLE"
    )
    for name in LIKE_SHOP:
        assert (stored[name]["subject"], stored[name]["issuer"]) == ("CN=shop", "CN=middle")
        assert stored[name]["names"] == ["shop.example.test", "192.0.2.7", "2001:db8::1"]
        assert datetime.fromisoformat(stored[name]["notAfter"]) == in_days(90)
    assert (len(stored["crowded"]["names"]), stored["crowded"]["nameCount"]) == (1000, 1001)


async def test_a_certificate_expires_with_the_first_issuer_that_it_needs(api):
    stored = await found(api)
    ends = {name: datetime.fromisoformat(stored[name]["expiresAt"]) for name in LIKE_SHOP}

    assert ends == dict.fromkeys(LIKE_SHOP, in_days(90)) | {"short-chain": in_days(10)}
    assert stored["short-chain"]["chain"] == [{"subject": "CN=middle"}, {"subject": "CN=ca"}]


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ({"covers": "SHOP.example.test."}, LIKE_SHOP | {"wildcard"}),
        ({"covers": "*.example.test"}, {"wildcard"}),
        ({"covers": "bücher.test"}, {"wildcard"}),
        ({"covers": "2001:DB8:0::1"}, LIKE_SHOP),
        ({"covers": "a.b.example.test"}, set()),
        ({"covers": "example.test"}, set()),
        ({"covers": "ended"}, set()),
        ({"names": {"matchType": "regex", "regex": "^shop"}}, LIKE_SHOP),
        ({"names": {"matchType": "regex", "regex": "^(n1000|absent)[.]"}}, set()),
        ({"names": {"matchType": "regex", "regex": "^(N999|192)[.]"}}, LIKE_SHOP | {"crowded"}),
        ({"expiresBefore": in_days(14).isoformat()}, {"ended", "short-chain"}),
        ({"expiresAfter": in_days(90).isoformat()}, LIKE_SHOP - {"short-chain"} | {"crowded"}),
    ],
)
async def test_filters(api, search, expected):
    assert (await found(api, **search)).keys() == expected


async def test_pages_by_expiry_end_with_those_that_have_none(api):
    page, names = {"first": 2, "orderBy": "expiresAt", "sortDirection": "ASC"}, []
    for _ in range(len(CHAINS) // 2):
        answer = await api.one(LIST, search=within(), page=page)
        names += [edge["node"]["displayName"] for edge in answer["edges"]]
        page |= {"after": answer["pageInfo"]["endCursor"]}

    assert names[:3] == ["ended", "short-chain", "wildcard"]
    assert set(names[-5:]) == {"only-key", "disguised-key", "garbage", "empty", "blank"}
    assert sorted(names) == sorted(CHAINS)


async def test_an_ingress_and_its_certificates_are_linked(api):
    stored = await found(api)
    served = {"displayName": "web", "tlsCertificates": [{"displayName": "plain"}]}

    assert stored["plain"]["ingresses"]["edges"] == [{"node": served}]
    assert stored["wildcard"]["ingresses"]["edges"] == []


async def test_a_placeholder_is_followed_as_it_is_filled_and_deleted(api, control_plane):
    async def state():
        return (await found(api)).get("renewed", {}).get("state")

    async def becomes(wanted):
        async def probe():
            return await state() == wanted

        await eventually(probe)

    for chain, wanted in (("", "EMPTY"), (SHOP, "READABLE")):
        await apply_all(control_plane, tls_secret("renewed", NAMESPACE, chain))
        await becomes(wanted)
    await control_plane.kubectl("delete", "secret", "renewed", f"--namespace={NAMESPACE}")
    await becomes(None)
