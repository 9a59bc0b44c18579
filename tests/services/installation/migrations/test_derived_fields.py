"""Objects of format 4, in a cluster that never answers again."""

from entities.mirror.kinds import CLAIMS, PODS
from services.installation.migrations.derived_fields import derive_for_stored_objects
from tests.support.api.operations import create_cluster
from tests.support.problems import crashing
from tests.support.seeding import claim, seed

DERIVED = ("trouble", *(f"status.{it}" for it in ("images", "imageTerms", "imageSet", "links")))


async def test_they_get_what_the_mirror_now_works_out(api, backend):
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", crashing("web"), claim("data-db-0"))
    collections = [backend.store.database[kind.collection] for kind in (PODS, CLAIMS)]
    own = {"accountName": api.account}

    async def derived():
        fields = dict.fromkeys(DERIVED[1:], 1) | {"trouble.reason": 1}
        return [await each.find_one(own, fields) for each in collections]

    expected = await derived()
    for each in collections:
        await each.update_many(own, {"$unset": dict.fromkeys(DERIVED, 1)})
    assert await derived() != expected

    await derive_for_stored_objects(backend.store)

    assert await derived() == expected
    assert expected[0]["trouble"]
    assert "docker.io/library/none:1" in expected[0]["status"]["imageTerms"]
