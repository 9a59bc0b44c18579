"""A start on format 2 masks what the mirror had stored, also of clusters that never answer."""

from adapters.mongo.installation.identity import INSTALLATION
from entities.mirror.kinds import PODS, VOLUMES
from entities.records.record import MASK
from tests.support.api.in_process import Api, client_of, installed_backend
from tests.support.api.operations import create_cluster
from tests.support.seeding import dump, pod, seed, volume

ANNOTATIONS = {"team": "payments", "checks": '{"password": "MARK"}', "kept": '{"a": 1}'}
AS_IN_FORMAT_2 = {
    PODS: {
        "metadata.annotations": ANNOTATIONS,
        "metadata.labels": {"app": "shop", "db-password": "MARK"},
        "labelTerms": ["app", "app=shop", "db-password", "db-password=MARK"],
        "specDigest": "a digest of MARK",
    },
    VOLUMES: {
        "spec.mountOptions": ["password=MARK"],
        "status.message": "mount -o password=MARK failed",
        "statusDigest": "a digest of MARK",
    },
}
FIND = """{ infra_listPods(search: {labels: "app=shop"}, pagination: {first: 1}) {
  totalCount edges { node { recordVersion metadata { annotations } } }
} }"""


async def test_mirrored_objects_are_masked_once_and_users_records_are_left(mongo_url, tmp_path):
    def started(**settings):
        return installed_backend(mongo_url, tmp_path, "token", database=tmp_path.name, **settings)

    async def back_to_format_2(backend):
        await backend.store.database[INSTALLATION].update_one({}, {"$set": {"formatVersion": 2}})

    async with started() as backend, client_of(backend) as http:
        accounts = [await Api(http, "token").new_account() for _ in range(2)]
        for api in accounts:
            own = {"name": "c", "annotations": {"password": "the user's own"}}
            await create_cluster(api, "c", metadata=own)
            await seed(backend, api.account, "c", volume("v"), *(pod(f"p{n}") for n in range(130)))
        for kind, fields in AS_IN_FORMAT_2.items():
            await backend.store.database[kind.collection].update_many({}, {"$set": fields})
        await back_to_format_2(backend)
        before = await dump(backend)

    async with started(mirror_keep_keys="kept") as backend, client_of(backend) as http:
        after = await dump(backend)
        assert "MARK" not in repr(after)
        assert (after["clusters"], after["audit"]) == (before["clusters"], before["audit"])
        shown = {"recordVersion": 1, "metadata": {"annotations": ANNOTATIONS | {"checks": MASK}}}
        for api in accounts:
            found = await Api(http, api.token).one(FIND)
            assert found == {"totalCount": 130, "edges": [{"node": shown}]}
        await back_to_format_2(backend)

    async with started(mirror_keep_keys="kept") as backend:
        assert (await dump(backend))["pods"] == after["pods"]
