import json

import pytest

from tests.support.api import grants, managed_clusters
from tests.support.api.manifests import apply, managed, manifest, pool, release

pytestmark = pytest.mark.slow

DOMAIN = manifest("DomainEntry", "app.example.com", clusterName="shop")
CONTENTS = [pool(), DOMAIN, release(cluster="shop")]


@pytest.fixture
async def holder(cli, api, gcp, monkeypatch):
    """Runs a command on manifests, as a guest who is a member of `shop`."""
    await managed_clusters.add_gcp_secret(api, gcp)
    await apply(api, managed(), managed("hidden"))
    guest = await grants.guest_with(api, clusterNames=["shop"])
    monkeypatch.setenv("FLEETGRAPH_TOKEN", guest.token)

    def run(command, records, *flags):
        return cli(command, "-f", "-", *flags, stdin=json.dumps(records))

    return run


async def test_a_holder_applies_waits_for_and_deletes_its_clusters_contents(holder):
    refused = await holder("apply", [*CONTENTS, pool("hidden")])
    assert refused.code == 1
    assert "a member grant for the whole of cluster 'hidden'" in refused.err

    applied = await holder("apply", CONTENTS)
    assert [row[-1] for row in applied.rows] == ["created"] * 3
    assert (await holder("diff", [pool(), DOMAIN])).code == 0
    assert (await holder("wait", [DOMAIN])).lines == ["domain/app.example.com ready"]

    for each, outcome in zip(CONTENTS, ("deleting", "deleted", "deleting"), strict=True):
        assert (await holder("delete", [each])).rows[0][-1] == outcome


async def test_nothing_is_deleted_if_the_holder_may_not_delete_the_cluster_too(holder):
    await holder("apply", [DOMAIN])

    refused = await holder("delete", [DOMAIN, managed()])

    assert refused.code == 1
    assert "Nothing was deleted" in refused.err
    assert (await holder("apply", [DOMAIN])).rows[0][-1] == "unchanged"
