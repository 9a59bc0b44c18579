from tests.support.api.operations import detach_all

_BUILT = "{ infra_listClusters(pagination: {}) { edges { node { metadata { name } } } } }"
_FORGET = "mutation ($n: String!) { infra_deleteCluster(name: $n, cascade: true, force: true) }"


async def remove_clusters(api):
    """No node joins a simulated cloud's cluster, so the shared server would poll it for ever."""
    await detach_all(api)
    for cluster in await api.nodes(_BUILT):
        answer = (await api.post(_FORGET, n=cluster["metadata"]["name"])).json()
        # A deletion that the test began may have ended since the list.
        assert {each["extensions"]["code"] for each in answer.get("errors", ())} <= {"NOT_FOUND"}
