"""Waiting for the RBAC bindings that the server keeps in a cluster."""

from tests.support.waiting import eventually

BINDINGS = """query ($name: String!) {
  infra_getCluster(name: $name) { bindings { state groups problems warnings } }
}"""


async def bindings_when(admin, cluster, condition):
    async def probe():
        bindings = (await admin.one(BINDINGS, name=cluster))["bindings"]
        assert bindings
        assert condition(bindings), bindings
        return bindings

    return await eventually(probe)


async def bound(admin, cluster, *groups):
    """Wait until groups such as `fleetgraph:member:shop` are bound."""
    return await bindings_when(admin, cluster, lambda it: set(groups) <= set(it["groups"]))


async def aggregate_roles(plane):
    """Fill `view`, `edit` and `admin`, on a control plane without a controller manager."""
    for name in ("view", "edit", "admin"):
        selector = f"--selector=rbac.authorization.k8s.io/aggregate-to-{name}=true"
        parts = (await plane.get_json("clusterroles", selector))["items"]
        rules = [rule for part in parts for rule in part["rules"]]
        await plane.apply(await plane.get_json("clusterrole", name) | {"rules": rules})
