"""`fleetgraph search`, `count` and `images`."""

import json

import pytest

from tests.support.api.search import fleet_with_images, small_fleet

STALE = "Warning: the part from west may be missing or out of date.\n"


async def test_search_prints_each_result_with_its_place(cli, api, backend, monkeypatch):
    await small_fleet(api, backend)
    monkeypatch.setattr("app.cli.search.by_name.PAGE_SIZE", 5)

    result = await cli("search", "SHOP", "-c", "shop-eu", "--limit", 3)
    assert [row[:4] for row in result.rows] == [
        ["KIND", "NAME", "CLUSTER", "NAMESPACE"],
        ["namespace", "shop", "shop-eu", "shop"],
        ["pod", "shop", "shop-eu", "billing"],
        ["cluster", "shop-eu", "shop-eu", "-"],
    ]
    assert result.err == "There are more than 3. Narrow the search, or raise --limit.\n"

    result = await cli("search", "shop", "--limit", 0, "-o", "json")
    assert (len(json.loads(result.out)), result.err) == (12, STALE)
    result = await cli("search", "shop", "-k", "svc,pvc", "-n", "shop", "-c", "west", "-o", "name")
    assert result.lines == ["service/webshop", "persistentvolumeclaim/shop-data"]
    result = await cli("search", ".*", "-k", "clusters")
    assert (result.code, result.out, result.err) == (0, "", "Nothing has that in its name.\n")


async def test_count_prints_a_row_for_each_group(cli, api, backend):
    await small_fleet(api, backend)

    result = await cli("count", "nodes", "--by", "kubelet-version")
    assert result.rows == [
        ["KUBELET-VERSION", "COUNT", "STALE"],
        ["v1.34.3", "3", "1"],
        ["v1.33.4", "1", "1"],
    ]
    assert result.err == STALE

    label = "app.kubernetes.io/name"
    result = await cli("count", "po", "--by-label", label, "-c", "shop-eu", "--status", "Running")
    assert (result.rows, result.err) == ([[label, "COUNT"], ["-", "2"], ["web", "1"]], "")
    result = await cli("count", "pods", "--by", "namespace,clusterName", "--limit", 1, "-o", "json")
    assert json.loads(result.out)["groups"][0]["values"] == ["shop", "shop-eu"]
    assert "the 1 largest of 4 groups" in result.err
    result = await cli("count", "byok", "-l", "env=absent")
    assert (result.rows, "--by kubernetesVersion" in result.err) == ([["COUNT"], ["0"]], True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("search", " "), "it is empty"),
        (("search", "a", "-n", ""), "--namespace is empty"),
        (("search", "a", "-k", "pdos"), "Did you mean"),
        (("count", "pods", "--by", "spec.x"), "It takes clusterName, namespace, displayStatus"),
        (("count", "grants"), "grants cannot be counted"),
        (("count", "pods,nodes"), "name one kind"),
    ],
)
async def test_wrong_usage_is_refused_without_a_server(run, arguments, words):
    result = await run(*arguments)
    assert (result.code, words in result.err) == (2, True), result.err


async def test_images_prints_a_row_for_each_cluster(cli, api, backend, monkeypatch):
    await fleet_with_images(api, backend)
    monkeypatch.setattr("app.cli.search.images.PAGE_SIZE", 1)

    result = await cli("images", "nginx")
    assert result.rows == [
        ["IMAGE", "CLUSTER", "PODS", "WORKLOADS", "MIRROR"],
        ["docker.io/library/nginx:1.27", "east", "2", "1", "current"],
        ["docker.io/library/nginx:1.27", "west", "1", "0", "stale"],
        ["docker.io/library/nginx:latest", "east", "0", "1", "current"],
    ]
    assert result.err == STALE
    result = await cli("images", "-c", "west", "-o", "name")
    assert result.lines == ["docker.io/library/nginx:1.27"]
    assert (await cli("images", "")).code == 2
    assert "fleetgraph images" in (await cli("get", "images")).err
