"""Lists reuse what they have rendered, and are never stale for it."""

import gc
import weakref
from collections import Counter

import pytest

from adapters.mongo.records import Records
from benchmarks.seeding import claim_object
from entities.mirror.kinds import CLAIMS
from schema.fast import views
from schema.fast.executor import FastExecutor
from schema.fast.views import View
from tests.support.api.in_process import Api, client_of
from tests.support.api.operations import create_cluster
from tests.support.seeding import seed

LIST = """query ($search: SearchPersistentVolumeClaims) {
  infra_listPVCs(search: $search, pq: {first: 20}) { edges { node { id status { phase } } } }
}"""
BOUND = {"phase": {"matchType": "exact", "exact": "Bound"}}


@pytest.fixture
async def claims(api, backend):
    await create_cluster(api, "prod")
    await seed(backend, api.account, "prod", *map(claim_object, range(5)))
    return backend.store.records(CLAIMS, api.account)


@pytest.fixture
def renders(monkeypatch):
    counts, render = Counter(), View.render

    def counted(view, document):
        counts[document["_id"]] += 1
        counts.fields = set(document)
        return render(view, document)

    monkeypatch.setattr(View, "render", counted)
    return counts


async def polled(api, query=LIST, **variables):
    """Often enough for the list to read by revisions."""
    return [await api.nodes(query, **variables) for _ in range(3)][-1]


def phases(nodes):
    return [each["status"]["phase"] for each in nodes]


async def test_a_poll_renders_only_what_has_changed_and_reads_only_what_it_shows(
    api, claims, renders
):
    first, *others = await polled(api)
    await claims.set({"_id": first["id"]}, {"status.phase": "Lost"})
    assert phases(await api.nodes(LIST)) == ["Lost", *["Bound"] * 4]
    assert renders == {first["id"]: 2} | {each["id"]: 1 for each in others}
    assert renders.fields == {"_id", "revision", "id", "status"}


async def test_every_replica_shows_a_write_at_once(api, claims, backend):
    async with client_of(backend) as http:
        other = Api(http, api.token, api.account)
        (first, second, *_), _ = await polled(api), await polled(other)
        await claims.set({"_id": first["id"]}, {"status.phase": "Lost"})
        await claims.delete({"_id": second["id"]})
        for replica in (api, other):
            assert phases(await replica.nodes(LIST)) == ["Lost", *["Bound"] * 3]


async def test_a_record_that_is_written_again_after_its_deletion_is_shown_anew(api, claims):
    await claims.replace(whole := await claims.all({}), removing=[each.id for each in whole])
    await polled(api)
    for each in whole:
        each.status.phase = type(each.status.phase)("Lost")
    await claims.replace(whole, removing=[each.id for each in whole])
    assert "Lost" in phases(await api.nodes(LIST))


@pytest.mark.parametrize("change", ["update", "deletion"])
async def test_a_record_that_leaves_the_list_between_its_two_reads_is_not_shown(
    api, claims, monkeypatch, change
):
    first, *others = await polled(api, search=BOUND)
    where, documents = {"_id": first["id"]}, Records.documents
    await claims.set(where, {"displayName": "changed"})

    async def after_a_change(records, *arguments):
        monkeypatch.undo()
        await (
            claims.set(where, {"status.phase": "Lost"})
            if change == "update"
            else claims.delete(where)
        )
        return await documents(records, *arguments)

    monkeypatch.setattr(Records, "documents", after_a_change)
    assert await api.nodes(LIST, search=BOUND) == others


async def test_nothing_rendered_for_one_role_or_selection_is_shown_for_another(
    api, claims, renders
):
    await polled(api)
    await polled(await api.with_role("viewer"))
    assert set(renders.values()) == {2}
    swapped = await polled(api, LIST.replace("{ phase }", "{ phase: capacityBytes }"))
    assert {type(each) for each in phases(swapped)} == {int}


async def test_the_same_id_in_another_account_is_another_record(api, claims, operator, backend):
    first, *_ = await polled(api)
    stranger = await operator.new_account()
    moved = {"$set": {"accountName": stranger.account, "status.phase": "Lost"}}
    await backend.store.database[CLAIMS.collection].update_one({"_id": first["id"]}, moved)
    assert phases(await polled(stranger)) == ["Lost"]


async def test_a_record_without_its_sort_value_is_listed_however_it_is_read(api, claims, backend):
    first, *_ = await api.nodes(LIST)
    lost = {"$unset": {"creationTime": True}, "$inc": {"revision": 1}}
    await backend.store.database[CLAIMS.collection].update_one({"_id": first["id"]}, lost)
    by_time = LIST.replace("first: 20", 'first: 20, orderBy: "creationTime"')
    assert [(await api.nodes(by_time))[0] for _ in range(3)] == [first] * 3


async def test_what_is_kept_is_bounded(api, claims, backend, renders, monkeypatch):
    monkeypatch.setattr(views, "CACHE_BYTES", 2000)
    async with client_of(backend) as http:
        assert len(await polled(Api(http, api.token, api.account))) == 5
    assert min(renders.values()) > 1


async def test_a_query_is_freed_without_the_garbage_collector(api, claims, monkeypatch):
    executors, run = [], FastExecutor.run

    def noted(executor):
        executors.append(weakref.ref(executor))
        return run(executor)

    monkeypatch.setattr(FastExecutor, "run", noted)
    gc.disable()
    try:
        assert len(await polled(api)) == 5
        assert [each() for each in executors] == [None] * 3
    finally:
        gc.enable()
