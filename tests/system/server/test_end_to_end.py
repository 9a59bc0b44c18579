"""The main job, as a user does it: the installed command, a real cluster and kubectl."""

import pytest

from tests.support.api import operations as ops
from tests.support.seeding import claim, manifest, volume
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

CLAIMS = """{ infra_listPVCs(search: {namespace: {matchType: exact, exact: "journey"}}) {
  edges { node { displayName stale status { phase } volume { displayName } } }
} }"""


async def test_a_claim_appears_binds_and_disappears_across_an_api_server_restart(
    server, control_plane
):
    plane, api = control_plane, server.api

    async def shows(*expected, stale=False):
        async def probe():
            assert await api.nodes(CLAIMS) == [
                {
                    "displayName": name,
                    "stale": stale,
                    "status": {"phase": "Bound" if bound_to else "Pending"},
                    "volume": bound_to and {"displayName": bound_to},
                }
                for name, bound_to in expected
            ]
            return True

        await eventually(probe, timeout=120)

    attached = await server.cli("cluster", "attach", "prod", "--kubeconfig", plane.kubeconfig_path)
    assert attached.returncode == 0, attached.stderr

    await plane.apply(manifest("Namespace", "journey", {}), claim("first", "journey", "one"))
    await shows(("first", None))
    await plane.apply(volume("journey-one", "one"))
    await shows(("first", "journey-one"))

    await plane.stop_apiserver()
    try:
        await shows(("first", "journey-one"), stale=True)
        cluster = await api.one(ops.GET_CLUSTER, name="prod")
        assert (cluster["stale"], cluster["status"]["isReady"]) == (True, False)
        refusal = await api.refusal('mutation { infra_deletePV(clusterName: "prod", pvName: "x") }')
        assert (refusal["code"], refusal["retryable"]) == ("UNAVAILABLE", True)
        async with plane.side_door() as side:
            await side.kubectl("delete", "pvc", "first", "-n", "journey")
    finally:
        await plane.start_apiserver()
    await shows()

    await plane.apply(claim("second", "journey", "two"), volume("journey-two", "two"))
    await shows(("second", "journey-two"))
    await plane.kubectl("delete", "pvc", "second", "-n", "journey")
    await shows()
    assert "error" not in server.output
