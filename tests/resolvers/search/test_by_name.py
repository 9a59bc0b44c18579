"""`infra_search`."""

import base64
import json
from itertools import product

import pytest

from entities.clusters.cluster import CLUSTERS
from entities.mirror.kinds import PODS
from entities.registry import RecordKind
from tests.support.api import grants
from tests.support.api.sample_records import NAME, populate
from tests.support.api.search import SEARCH, found, mirror_everything, places_in, small_fleet
from tests.support.seeding import pod, seed

SHOP = [
    "Namespace shop-eu/shop/shop",
    "Namespace west/shop/shop",
    "Pod shop-eu/billing/shop",
    "Pod west/billing/shop",
    "Cluster shop-eu//shop-eu",
    "Cluster west//west",
    "Service shop-eu/shop/webshop",
    "Service west/shop/webshop",
    "PersistentVolumeClaim shop-eu/shop/shop-data",
    "PersistentVolumeClaim west/shop/shop-data",
    "Pod shop-eu/shop/a-shop-1",
    "Pod west/shop/a-shop-1",
]


@pytest.fixture(scope="module")
async def fleet(operator, backend):
    """Shared by the tests that change nothing."""
    api = await operator.new_account()
    await small_fleet(api, backend)
    return api


@pytest.mark.parametrize("text", ["shop", "SHOP", " sHoP "])
async def test_exact_names_come_first_then_clusters_and_pods_last(fleet, text):
    page = await fleet.one(SEARCH, text=text, page={"first": 50})
    assert (places_in(page), page["totalCount"]) == (SHOP, len(SHOP))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("cart.v", {"cart.v1"}),
        ("école (sh", {"west"}),
        ("GROßE", {"west"}),
        *((each, set()) for each in (".*", "^shop", "shop$", "[", "\\", "a|b", "(?i)", "\\Qshop")),
        ("$ne", set()),
        ("." * 253, set()),
    ],
)
async def test_the_text_is_never_a_pattern(fleet, text, names):
    assert {each.rpartition("/")[2] for each in await found(fleet, text)} == names


@pytest.mark.parametrize(
    ("narrowing", "part"),
    [
        ({"kinds": ["Pod"]}, "Pod "),
        ({"kinds": ["Cluster", "BYOKCluster", "Cluster"]}, "Cluster "),
        ({"cluster": "west"}, " west/"),
        ({"namespace": "shop"}, "/shop/"),
        ({"cluster": "west", "namespace": "billing"}, " west/billing/"),
    ],
)
async def test_kinds_a_cluster_and_a_namespace_narrow_it(fleet, narrowing, part):
    assert await found(fleet, "shop", **narrowing) == [each for each in SHOP if part in each]


async def test_every_window_is_a_slice_of_the_whole(fleet):
    whole = await fleet.one(SEARCH, text="shop", page={"first": 50})
    cursors, length = [each["cursor"] for each in whole["edges"]], len(SHOP)
    for end, after, before in product(("first", "last"), (None, 0, 3, 4, 10), (None, 1, 5, 11)):
        start, stop = 0 if after is None else after + 1, length if before is None else before
        if start > stop:
            continue
        bounds = {"after": after, "before": before}
        asked = {end: 3} | {name: cursors[at] for name, at in bounds.items() if at is not None}
        page = await fleet.one(SEARCH, text="shop", page=asked)

        low, high = (
            (start, min(stop, start + 3)) if end == "first" else (max(start, stop - 3), stop)
        )
        assert places_in(page) == SHOP[low:high], (end, bounds)
        info = page["pageInfo"]
        assert (info["hasPreviousPage"], info["hasNextPage"]) == (low > 0, high < length), bounds


async def test_a_cursor_outlives_its_record_and_what_is_added_before_it(api, backend):
    await small_fleet(api, backend)
    first = await api.one(SEARCH, text="cart", page={"first": 1})
    pods = backend.store.records(PODS, api.account)
    await pods.delete({"clusterName": "shop-eu", "metadata.name": "cart-v1"})
    rest = ["Pod west/shop/cart-v1", "Pod shop-eu/shop/cart.v1", "Pod west/shop/cart.v1"]

    for has_previous in (False, True):
        page = await api.one(SEARCH, text="cart", page={"after": first["pageInfo"]["endCursor"]})
        assert (places_in(page), page["pageInfo"]["hasPreviousPage"]) == (rest, has_previous)
        await seed(backend, api.account, "west", pod(f"a-cart-{has_previous}".lower()))


def _encoded(*parts):
    return base64.urlsafe_b64encode(json.dumps(parts).encode()).decode()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"text": "  "}, "text: must not be empty"),
        ({"text": "a\0b"}, "text: must not contain"),
        ({"text": "a" * 254}, "253"),
        ({"kinds": []}, "kinds"),
        ({"page": {"first": 1, "last": 1}}, "cannot be combined"),
        ({"page": {"orderBy": "_id"}}, "orderBy: cannot be chosen"),
        ({"page": {"sortDirection": "DESC"}}, "sortDirection: cannot be chosen"),
        ({"page": {"after": "é"}}, "after: is not a cursor"),
        ({"page": {"before": _encoded("", "Pod", True, {"$ne": 1}, "")}}, "is not a cursor"),
        ({"cluster": "absent"}, "There is no cluster 'absent'"),
    ],
)
async def test_bad_input_is_refused_with_its_cause(fleet, arguments, words):
    (error,) = (await fleet.post(SEARCH, **{"text": "shop"} | arguments)).json()["errors"]
    assert words in error["message"]


@pytest.mark.parametrize("other", [{"text": "cart"}, {"kinds": ["Namespace"]}, {"cluster": "west"}])
async def test_a_cursor_belongs_to_one_search(fleet, other):
    cursor = (await fleet.one(SEARCH, text="shop"))["pageInfo"]["startCursor"]
    answer = await fleet.post(SEARCH, **{"text": "shop", "page": {"after": cursor}} | other)
    assert "is a cursor of another search" in answer.json()["errors"][0]["message"]


async def test_it_names_the_clusters_that_are_stale_for_the_kinds_searched(api, backend):
    await small_fleet(api, backend)

    async def stale(**narrowing):
        return (await api.one(SEARCH, text="absent", **narrowing))["staleClusters"]

    assert await stale() == ["west"]
    assert await stale(cluster="shop-eu") == await stale(kinds=["Cluster"]) == []
    await mirror_everything(backend, api.account, "west")
    assert await stale() == []
    behind = {"status.checks.pods": {"status": True, "reason": "CATCHING_UP"}}
    await mirror_everything(backend, api.account, "west", **behind)
    assert (await stale(), await stale(kinds=["Service"])) == (["west"], [])


async def test_a_guest_finds_what_its_grants_show(fleet):
    guest = await grants.guest_with(fleet, clusterNames=["west"], namespaces=["billing"])
    assert await found(guest, "shop") == ["Pod west/billing/shop", "Cluster west//west"]

    more = {"subjects": [guest.name], "role": "viewer", "clusterNames": ["shop-eu"]}
    await grants.create_grant(fleet, "more", **more)
    hidden = [each for each in SHOP if " west/shop/" in each]
    page = await guest.one(SEARCH, text="shop", page={"first": 50})
    assert places_in(page) == [each for each in SHOP if each not in hidden]
    assert page["totalCount"] == len(SHOP) - len(hidden)
    assert await found(guest, "shop", cluster="west", namespace="shop") == []


async def test_a_cluster_is_cut_down_for_a_namespaces_guest_as_its_get_is(fleet, backend):
    guest = await grants.guest_with(fleet, clusterNames=["west"], namespaces=["shop"])
    query = '{ infra_search(text: "west") { edges { node { ... on Cluster { endpoint } } } } }'
    clusters = backend.store.records(CLUSTERS, fleet.account)
    await clusters.set({"metadata.name": "west"}, {"endpoint": "https://127.0.0.1:1"})

    (whole,), (partial,) = await fleet.nodes(query), await guest.nodes(query)
    assert (whole["endpoint"], partial["endpoint"]) == ("https://127.0.0.1:1", None)


async def test_every_kind_is_found_as_its_own_type_by_those_who_may_list_it(api, backend, gcp):
    await populate(api, backend, gcp)
    query = """query ($text: String!) { infra_search(text: $text, pagination: {first: 100}) {
      edges { kind node { __typename ... on HelmRelease { spec { values } } } }
    } }"""

    async def nodes(caller):
        pages = [await caller.one(query, text=text) for text in (NAME, "built")]
        return {edge["kind"]: edge["node"] for page in pages for edge in page["edges"]}

    viewer = await api.with_role("viewer")
    as_admin, as_viewer = await nodes(api), await nodes(viewer)
    whole = {each for each in RecordKind if not each.stored.subset}
    stored = {
        it for it in whole if await backend.store.records(it.stored, api.account).documents({})
    }
    assert set(as_admin) == stored
    assert len({each["__typename"] for each in as_admin.values()}) == len(stored)
    assert set(as_admin) - set(as_viewer) == {"Grant"}
    assert as_admin["HelmRelease"]["spec"]["values"] == {"password": "marker-secret"}
    assert "marker-secret" not in str(as_viewer)
    (error,) = (await viewer.post(SEARCH, text=NAME, kinds=["Grant"])).json()["errors"]
    assert error["extensions"]["code"] == "FORBIDDEN"
