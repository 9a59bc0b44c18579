from adapters.mongo.installation.identity import read_installation
from entities.clusters.cluster import CLUSTERS, BYOKCluster, ClusterVisibility
from entities.records.record import SYSTEM, Metadata
from entities.vpns.vpn import VPNS
from entities.vpns.wireguard import public_key_of
from services.installation.start import FORMAT, prepare
from services.vpns.changes import hub_private_key
from tests.support.api.in_process import installed_backend


async def store_as_format_1(store, account, name, *, has_fields):
    cluster = BYOKCluster(
        account_name=account,
        display_name=name,
        created_by=SYSTEM,
        metadata=Metadata(name=name),
        visibility=ClusterVisibility(mode="private"),
        cluster_dns_suffix=f"{name}.local",
    )
    await store.records(CLUSTERS, account).insert(cluster)
    if not has_fields:
        unset = {"$unset": {"globalVPN": True, "clusterSvcCIDR": True}}
        await store.database[CLUSTERS.collection].update_one({"_id": cluster.id}, unset)


async def test_stored_clusters_get_their_vpn_and_block_once(mongo_url, tmp_path):
    ring = tmp_path / "ring"
    async with installed_backend(mongo_url, tmp_path, "token", key_ring=ring) as backend:
        store = backend.store

        async def start_on_format_1():
            await store.database["installation"].update_one({}, {"$set": {"formatVersion": 1}})
            await prepare(store, ring, lambda: "token")
            assert (await read_installation(store)).format_version == FORMAT

        await store_as_format_1(store, "one", "z-oldest", has_fields=True)
        await store_as_format_1(store, "one", "managed", has_fields=False)
        await store_as_format_1(store, "two", "other", has_fields=True)
        await start_on_format_1()
        # As after a crash half-way: some clusters are done, and the format is still 1.
        await store_as_format_1(store, "one", "left-over", has_fields=True)
        await start_on_format_1()

        clusters = await store.across_accounts(CLUSTERS, {})
        assert {each["displayName"]: each["clusterSvcCIDR"] for each in clusters} == {
            "z-oldest": "100.65.64.0/18",
            "managed": "100.65.128.0/18",
            "left-over": "100.65.192.0/18",
            "other": "100.65.64.0/18",
        }
        assert {(each["globalVPN"], each["recordVersion"]) for each in clusters} == {("default", 1)}
        (vpn,) = await store.records(VPNS, "one").all({})
        assert public_key_of(hub_private_key(backend, vpn)) == vpn.gateway_public_key
