import pytest

from benchmarks.database import throwaway_database, with_database
from benchmarks.seeding import seed_fleet
from entities.mirror.kinds import CLAIMS


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("mongodb://db", "mongodb://db/bench"),
        ("mongodb://a,b/live?replicaSet=rs0", "mongodb://a,b/bench?replicaSet=rs0"),
        ("mongodb://u:p@db/live", "mongodb://u:p@db/bench?authSource=live"),
        ("mongodb://u:p@db/?w=1", "mongodb://u:p@db/bench?w=1&authSource=admin"),
        ("mongodb://u:p@db/live?authSource=x", "mongodb://u:p@db/bench?authSource=x"),
    ],
)
def test_servers_get_the_throwaway_database_and_the_same_sign_in(given, expected):
    assert with_database(given, "bench") == expected


async def test_a_fleet_seeded_on_a_given_replica_set_is_dropped_afterwards(mongo_url):
    async with throwaway_database(mongo_url) as outer:
        async with throwaway_database(mongo_url) as database:
            await seed_fleet(database.store, 4, clusters=2)
            claims = await database.store.records(CLAIMS, "default").all({})
            assert sorted(each.cluster_name[-1] for each in claims) == ["0", "0", "1", "1"]
        client = outer.store.database.client
        assert await client[database.store.database.name].list_collection_names() == []
