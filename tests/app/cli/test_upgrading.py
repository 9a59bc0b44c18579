from tests.support.api.managed_clusters import CREATE, add_gcp_secret, managed_input
from tests.support.api.upgrades import STATE


async def test_an_upgrade_is_paused_and_resumed(cli, api, gcp):
    await add_gcp_secret(api, gcp)
    await api.call(CREATE, c=managed_input(paused=True))

    assert (await cli("cluster", "pause-upgrade", "shop")).out == "cluster/shop upgrade paused\n"
    assert (await api.one(STATE, name="shop"))["upgradePaused"]
    resumed = await cli("cluster", "resume-upgrade", "shop", "--destroy-volumes")
    assert resumed.out == "cluster/shop upgrade resumed, but the cluster itself is paused\n"
    assert not (await api.one(STATE, name="shop"))["upgradePaused"]
