"""`infra_count`."""

from types import NoneType, UnionType
from typing import get_args, get_origin

import pytest

from entities.access.reach import Reach
from entities.base import value_at
from entities.clusters.shown_to_guests import cluster_for_guest
from entities.registry import RecordKind
from entities.releases.release import RELEASES
from entities.search.counts import COUNTABLE
from tests.support.api import grants, releases
from tests.support.api.sample_records import NOWHERE
from tests.support.api.search import count_query, counted, sizes, small_fleet
from tests.support.seeding import pod, seed


@pytest.fixture(scope="module")
async def fleet(operator, backend):
    """Shared by the tests that change no object."""
    api = await operator.new_account()
    await small_fleet(api, backend)
    return api


async def test_the_largest_group_comes_first_and_says_how_much_of_it_is_stale(fleet):
    assert await counted(fleet, "nodes", "by: kubeletVersion") == {
        "total": 4,
        "groupCount": 2,
        "isTruncated": False,
        "staleClusters": ["west"],
        "groups": [
            {"values": ["v1.34.3"], "count": 3, "staleCount": 1},
            {"values": ["v1.33.4"], "count": 1, "staleCount": 1},
        ],
    }


@pytest.mark.parametrize(
    ("field", "arguments", "expected"),
    [
        ("pods", "", {(): 8}),
        (
            "pods",
            "by: [displayStatus, isReady]",
            {("Running", "false"): 6, ("Pending", "false"): 2},
        ),
        ("pods", 'byLabels: "app.kubernetes.io/name"', {(None,): 4, ("db",): 2, ("web",): 2}),
        (
            "pods",
            'by: namespace, byLabels: "absent", clusterName: "west"',
            {("shop", None): 3, ("billing", None): 1},
        ),
        (
            "pods",
            'by: clusterName, search: {labels: "app.kubernetes.io/name=web"}',
            {("shop-eu",): 1, ("west",): 1},
        ),
        ("pods", 'by: phase, search: {text: {matchType: regex, regex: "^(x)"}}', {}),
        ("clusters", "by: kubernetesVersion", {("v1.34.3",): 1, (None,): 1}),
        ("clusters", 'byLabels: "env", clusterName: "shop-eu"', {("prod",): 1}),
        ("namespaces", "by: name", {("shop",): 2, ("billing",): 2}),
    ],
)
async def test_fields_and_labels_group_what_the_filters_leave(fleet, field, arguments, expected):
    counts = await counted(fleet, field, arguments)
    assert (sizes(counts), counts["total"]) == (expected, sum(expected.values()))


async def test_a_chart_and_its_deployed_version_are_counted_together(api, backend):
    await small_fleet(api, backend)
    installed = [("shop-eu", "a", "redis", "1.0.0"), ("west", "a", "redis", "1.0.0")]
    installed += [("west", "b", "redis", "2.0.0"), ("west", "c", "nginx", "1.0.0")]
    for cluster, name, chart, version in installed:
        release = releases.release_input(name, chartRepoURL=NOWHERE, chartName=chart)
        await api.call(releases.CREATE, cluster=cluster, release=release)
        key = {"clusterName": cluster, "metadata.name": name}
        stored = backend.store.records(RELEASES, api.account)
        await stored.set(key, {"status.deployedVersion": version})

    counts = await counted(api, "helmReleases", "by: [chartName, chartVersion]")
    assert sizes(counts) == {("redis", "1.0.0"): 2, ("nginx", "1.0.0"): 1, ("redis", "2.0.0"): 1}


async def test_groups_beyond_the_limit_are_said_to_be_missing(fleet):
    counts = await counted(fleet, "pods", "by: [namespace, clusterName], limit: 3")
    assert [each["values"] for each in counts["groups"]] == [
        ["shop", "shop-eu"],
        ["shop", "west"],
        ["billing", "shop-eu"],
    ]
    assert (counts["total"], counts["groupCount"], counts["isTruncated"]) == (8, 4, True)


async def test_a_cached_count_follows_the_next_write(api, backend):
    await small_fleet(api, backend)
    for total in (8, 9):
        assert (await counted(api, "pods", "by: phase"))["total"] == total
        await seed(backend, api.account, "west", pod(f"new-{total}"))


@pytest.mark.parametrize(
    ("arguments", "stale"),
    [
        ('clusterName: "shop-eu"', []),
        ('search: {clusterName: {matchType: exact, exact: "shop-eu"}}', []),
        ('search: {clusterName: {matchType: not_in_array, notInArray: ["shop-eu"]}}', ["west"]),
    ],
)
async def test_only_the_clusters_that_were_asked_for_are_called_stale(fleet, arguments, stale):
    assert (await counted(fleet, "pods", arguments))["staleClusters"] == stale


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("by: uid", "does not exist in 'PodCountField'"),
        ('byLabels: "$spec"', "byLabels.0: a key is"),
        (f"by: [{'phase ' * 6}]", "5"),
        ("limit: 1001", "1000"),
        ('clusterName: "absent"', "There is no cluster 'absent'"),
        ('search: {text: {matchType: regex, regex: "("}}', "search.text.regex: is not a valid"),
    ],
)
async def test_bad_input_is_refused_with_its_cause(fleet, arguments, words):
    (error,) = (await fleet.post(count_query("pods", arguments))).json()["errors"]
    assert words in error["message"]


async def test_a_guest_counts_what_its_grants_show(fleet):
    everything = await counted(fleet, "pods", "by: [clusterName, namespace]")
    guest = await grants.guest_with(fleet, clusterNames=["shop-eu"], namespaces=["billing"])

    counts = await counted(guest, "pods", "by: [clusterName, namespace]")
    assert len(everything["groups"]) == 4
    assert (sizes(counts), counts["staleClusters"]) == ({("shop-eu", "billing"): 1}, [])
    assert sizes(await counted(guest, "clusters", "by: kubernetesVersion")) == {("v1.34.3",): 1}
    assert (await counted(guest, "nodes", "by: kubeletVersion"))["groups"] == []


def test_no_field_tells_a_namespaces_guest_what_its_record_withholds():
    """But for the region, which the fleet summary and the list's filter give too."""
    (clusters,) = (each for each in COUNTABLE if each.kind.stored.visibility.shown)
    assert clusters.kind is RecordKind.CLUSTER
    whole = {"metadata": {"name": "c"}}
    paths = {*clusters.fields.values(), "metadata.labels"}
    for parent, _, key in (path.rpartition(".") for path in paths):
        (whole.setdefault(parent, {}) if parent else whole)[key] = "value"

    shown = cluster_for_guest(whole, Reach(frozenset(), {"c": frozenset({"shop"})}))
    assert {path for path in paths if not value_at(shown, path)} == {"spec.region"}


@pytest.mark.parametrize("what", COUNTABLE, ids=lambda what: what.name)
def test_each_field_is_one_value_of_the_stored_model(what):
    for path in set(what.fields.values()) - {"spec.region"}:
        held = what.kind.descriptor.model
        for key in path.split("."):
            (field,) = (it for it in held.model_fields.values() if it.alias == key)
            held = field.annotation
            if isinstance(held, UnionType) or NoneType in get_args(held):
                held = get_args(held)[0]
        assert get_origin(held) not in (list, dict), path
        assert not hasattr(held, "model_fields"), path
