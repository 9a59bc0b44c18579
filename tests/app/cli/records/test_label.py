"""`fleetgraph label`, and its mutation."""

import asyncio

import pytest

from entities.records.kind import NAME
from entities.registry import RecordKind
from tests.support.api import grants, manifests
from tests.support.api.operations import create_cluster
from tests.support.seeding import dump

LABEL = """mutation ($name: String!, $set: Map, $kind: RecordKind = Cluster) {
  infra_labelRecord(kind: $kind, name: $name, set: $set) { changed labels }
}"""
_BOOKKEEPING = {"recordVersion", "revision", "updateTime", "lastUpdatedBy", "syncStatus"}


async def labels_of(api):
    return (await api.one(LABEL, name="prod"))["labels"]


async def test_labels_are_set_replaced_and_removed_as_in_kubectl(cli, api):
    await create_cluster(api, "prod")

    first = await cli("label", "cluster", "prod", "env=dev", "example.com/a=", "old=1")
    refused = await cli("label", "cluster/prod", "env=prod", "old-")
    assert (first.out, refused.code) == ("cluster/prod labeled\n", 1)
    assert "already has the label env=dev. Pass --overwrite" in refused.err
    assert await labels_of(api) == {"env": "dev", "example.com/a": "", "old": "1"}
    assert (await cli("label", "cl/prod", "env=dev", "absent-")).out == "cluster/prod unchanged\n"
    await cli("label", "clusters", "-l", "old", "env=prod", "old-", "--overwrite")
    assert await labels_of(api) == {"env": "prod", "example.com/a": ""}
    await cli("label", "cluster/prod", "env-", "example.com/a-")
    assert await labels_of(api) == {}


async def test_concurrent_changes_keep_each_others_labels(api):
    await create_cluster(api, "prod")
    wanted = {f"key-{number}": "x" for number in range(8)}

    await asyncio.gather(*(api.one(LABEL, name="prod", set={key: "x"}) for key in wanted))

    assert await labels_of(api) == wanted


async def test_nothing_but_the_labels_changes_in_any_kind(cli, api, backend, gcp):
    applied = (await manifests.apply(api, *(given := manifests.one_of_every_kind(gcp))))["records"]
    kinds = {each["name"]: RecordKind(each["kind"]) for each in applied}
    before = await dump(backend, api.account)

    labelled = [each for each in given if RecordKind(each["kind"]).stored.name_path == NAME]
    for each in labelled:
        place = ["-c", each["clusterName"]] if "clusterName" in each else []
        place += ["--vpn", each["globalVPNName"]] if "globalVPNName" in each else []
        ended = await cli("label", each["kind"], each["metadata"]["name"], "team=a", *place)
        assert ended.out.endswith(" labeled\n"), (each["kind"], ended.err)

    after, found = await dump(backend, api.account), 0
    for collection in {kind.stored.collection for kind in kinds.values()}:
        for old, new in zip(before[collection], after[collection], strict=True):
            changed = {key for key in old | new if old.get(key) != new.get(key)}
            assert changed <= {*_BOOKKEEPING, "labelTerms", "metadata"}, (collection, old, new)
            found += (new.get("metadata", {}).get("labels") or {}).get("team") == "a"
    assert found == len(labelled)


async def test_no_grant_relabels_a_cluster(cli, api, monkeypatch):
    await create_cluster(api, "prod")
    guest = await grants.guest_with(api, clusterNames=["prod"])
    monkeypatch.setenv("FLEETGRAPH_TOKEN", guest.token)

    ended = await cli("label", "cluster/prod", "env=dev")

    assert (ended.code, "which no grant replaces" in ended.err) == (1, True)
    assert await labels_of(api) == {}


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("cluster prod", 2, "give KEY=VALUE"),
        ("cluster a=b prod", 2, "Names come first"),
        ("clusters a=b", 2, "name the clusters"),
        ("cluster prod a=b a=c", 2, "two values"),
        ("cluster prod a=b a-", 1, "both set and removed"),
        ("cluster prod a=b/c", 1, "a label's value is"),
        ("cluster prod $a=b", 1, "a key is"),
        ("cluster absent a=b", 1, "There is no cluster 'absent'"),
        ("release web a=b", 2, "Add --cluster"),
        ("node one a=b", 1, "kubectl label"),
        ("domain a.example.com a=b", 1, "no labels to set"),
    ],
)
async def test_a_mistake_is_named(cli, line, code, cause):
    ended = await cli("label", *line.split())

    assert (ended.code, cause in ended.err) == (code, True), ended.err


async def test_the_mutation_refuses_a_mirrored_kind(api):
    assert "kubectl label" in (await api.refusal(LABEL, name="a", kind="Pod"))["message"]
