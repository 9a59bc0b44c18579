"""`infra_listImages`, and the `image` filter that leads from an image to where it runs."""

import pytest

from tests.support.api import grants
from tests.support.api.search import DIGESTS, fleet_with_images

NGINX, BUSYBOX = "docker.io/library/nginx", "docker.io/library/busybox:latest"
API = f"ghcr.io/acme/api@{DIGESTS[2]}"
ALL = [BUSYBOX, f"{NGINX}:1.27", f"{NGINX}:latest", API]
IMAGES = """query (
  $cluster: String, $namespace: String, $image: String, $page: CursorPaginationIn
) {
  infra_listImages(clusterName: $cluster, namespace: $namespace, image: $image, pagination: $page) {
    totalCount staleClusters
    pageInfo { startCursor endCursor hasNextPage hasPreviousPage }
    edges { node {
      reference repository tag digest runningDigests podCount workloadCount
      clusters { clusterName podCount workloadCount stale }
    } }
  }
}"""
TOTALS = """query ($image: String) {
  pods: infra_listPods(search: {image: $image}) { totalCount }
  workloads: infra_listWorkloads(search: {image: $image}) { totalCount }
}"""


@pytest.fixture(scope="module")
async def fleet(operator, backend):
    api = await operator.new_account()
    await fleet_with_images(api, backend)
    return api


async def counts(api, **variables):
    found = await api.nodes(IMAGES, **variables)
    return {each["reference"]: (each["podCount"], each["workloadCount"]) for each in found}


async def test_spellings_are_one_image_with_counts_by_cluster(fleet):
    page = await fleet.one(IMAGES, image="nginx:1.27")

    assert (page["totalCount"], page["staleClusters"]) == (1, ["west"])
    assert page["edges"][0]["node"] == {
        "reference": f"{NGINX}:1.27",
        "repository": NGINX,
        "tag": "1.27",
        "digest": None,
        "runningDigests": [*DIGESTS[:2]],
        "podCount": 3,
        "workloadCount": 1,
        "clusters": [
            {"clusterName": "east", "podCount": 2, "workloadCount": 1, "stale": False},
            {"clusterName": "west", "podCount": 1, "workloadCount": 0, "stale": True},
        ],
    }


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("nginx", {f"{NGINX}:1.27": (3, 1), f"{NGINX}:latest": (0, 1)}),
        ("busybox", {BUSYBOX: (1, 0)}),
        (DIGESTS[1], {f"{NGINX}:1.27": (1, 0)}),
        (DIGESTS[2], {API: (1, 0)}),
        ("nginx:1.2", {}),
    ],
)
async def test_the_counts_are_those_of_the_filtered_lists(fleet, image, expected):
    assert await counts(fleet, image=image) == expected
    totals = await fleet.call(TOTALS, image=image)
    assert [each["totalCount"] for each in totals.values()] == [
        sum(each[at] for each in expected.values()) for at in (0, 1)
    ]


async def test_a_place_or_a_grant_narrows_the_counts(fleet):
    in_billing = {API: (1, 0)}
    assert await counts(fleet, cluster="west") == {f"{NGINX}:1.27": (1, 0)}
    assert await counts(fleet, namespace="billing") == in_billing
    guest = await grants.guest_with(fleet, clusterNames=["east"], namespaces=["billing"])
    assert await counts(guest) == in_billing
    assert await counts(guest, namespace="shop") == {}
    assert (await guest.one(IMAGES))["staleClusters"] == []
    assert (await guest.refusal(IMAGES, cluster="west"))["code"] == "NOT_FOUND"


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("size", [1, 3])
async def test_pages_cover_the_list_once_from_either_end(fleet, direction, size):
    expected = ALL if direction == "ASC" else ALL[::-1]
    for count, bound, cursor, more, behind in (
        ("first", "after", "endCursor", "hasNextPage", "hasPreviousPage"),
        ("last", "before", "startCursor", "hasPreviousPage", "hasNextPage"),
    ):
        page, seen, info = {count: size, "sortDirection": direction}, [], {more: True}
        while info[more]:
            found = await fleet.one(IMAGES, page=page)
            names, info = [edge["node"]["reference"] for edge in found["edges"]], found["pageInfo"]
            assert info[behind] == bool(seen)
            seen = seen + names if count == "first" else names + seen
            page |= {bound: info[cursor]}
        assert seen == expected


@pytest.mark.parametrize(
    ("variables", "path"),
    [
        ({"image": "Not An Image"}, "image"),
        ({"image": "sha256:abc"}, "image"),
        ({"page": {"after": "x"}}, "pagination.after"),
        ({"page": {"orderBy": "creationTime"}}, "pagination.orderBy"),
    ],
)
async def test_bad_input_is_named(fleet, variables, path):
    assert (await fleet.refusal(IMAGES, **variables))["paths"] == [path]
