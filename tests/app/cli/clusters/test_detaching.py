import pytest

from tests.support.api import managed_clusters as built
from tests.support.api import releases
from tests.support.api.operations import create_cluster


async def with_release(api, **fields):
    await create_cluster(api, "prod", **fields)
    spec = {"chartRepoURL": "http://127.0.0.1:1", "chartName": "app", "chartVersion": "1.0.0"}
    await api.call(releases.CREATE, cluster="prod", release=releases.release_input("web", **spec))


async def test_a_cluster_with_releases_is_detached_only_with_cascade(api, cli):
    await with_release(api)

    refused = await cli("delete", "cluster", "prod")
    assert (refused.code, "'web'" in refused.err, "cascade" in refused.err) == (1, True, True)

    detached = await cli("delete", "cluster", "prod", "--cascade")
    assert (detached.code, detached.lines) == (0, ["byokcluster/prod deleted"])


async def test_a_protected_attached_cluster_keeps_what_was_to_go_before_it(api, cli):
    await with_release(api, deletionProtection=True)

    refused = await cli("delete", "cluster/prod", "release/web", "-c", "prod", "--timeout", "0")

    assert (refused.code, refused.out, "is protected" in refused.err) == (1, "", True)
    assert "Deleting" not in (await cli("get", "releases")).out


@pytest.mark.parametrize("is_protected", [True, False])
async def test_a_protected_cluster_shows_no_countdown(api, cli, gcp, is_protected):
    await built.add_gcp_secret(api, gcp)
    cluster = built.managed_input(ttlSeconds=5 * 3600 + 1800, deletionProtection=is_protected)
    await api.call(built.CREATE, c=cluster)

    table = (await cli("get", "clusters")).out

    assert ("protected" in table, "5h" in table) == (is_protected, not is_protected)
