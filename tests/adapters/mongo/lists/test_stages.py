from adapters.mongo.indexes import wanted_indexes
from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.mirror.kinds import CLAIMS
from entities.records.paging import CursorPaginationIn
from entities.records.record import SYSTEM
from entities.registry import KINDS
from services.records import listing
from services.records.listing import ListRequest
from tests.adapters.mongo.lists.test_counts import claim
from tests.support.commands import watched_store


async def test_nested_lists_stay_within_the_50_stages_of_a_shared_atlas_cluster(mongo_url, account):
    clusters = [f"cluster-{n}" for n in range(120)]
    request = ListRequest(None, CursorPaginationIn(first=1), count=True)
    async with watched_store(mongo_url, "pymongo", "stages") as (store, reads):
        await store.collection(CLAIMS).create_indexes(wanted_indexes(KINDS)[CLAIMS.collection])
        made = [claim(account, name, each) for each in clusters for name in "ab"]
        await store.records(CLAIMS, account).replace(made)
        reads.taken()

        scopes = [{"clusterName": each} for each in clusters]
        caller = Caller(SYSTEM, account, Role.VIEWER)
        pages = await listing.pages(store, caller, CLAIMS, request, scopes)

    assert [each["edges"][0]["node"]["clusterName"] for each in pages] == clusters
    assert {each["totalCount"] for each in pages} == {2}
    assert max(len(each["pipeline"]) for each in reads.taken()) <= 50
