"""Mirror rules, CRDs for them to name, and what they mirror."""

import secrets

from tests.support.waiting import eventually

CREATE = "mutation ($rule: MirrorRuleIn!) { infra_createMirrorRule(mirrorRule: $rule) { id } }"
UPDATE = "mutation ($rule: MirrorRuleIn!) { infra_updateMirrorRule(mirrorRule: $rule) { id } }"
DELETE = "mutation ($name: String!) { infra_deleteMirrorRule(name: $name) }"
GET = """query ($name: String!) { infra_getMirrorRule(name: $name) {
  spec { resources clusterSelector fields }
  status { isReady checks }
  mirrors(pagination: {first: 100}) { edges { node {
    clusterName resource state message apiVersion objects bytes isForViewers stale
  } } }
} }"""
LIST = """query ($search: SearchResources, $cluster: String) {
  infra_listResources(search: $search, clusterName: $cluster, pagination: {first: 100}) {
    totalCount staleClusters cappedClusters
    edges { node {
      id clusterName resource apiVersion kind stale isTruncated
      metadata { name namespace annotations }
      conditions { type status message } columns { name value } fields { path value }
    } }
  }
}"""
COLUMNS = [
    {
        "name": "Ready",
        "type": "string",
        "jsonPath": '.status.conditions[?(@.type=="Ready")].status',
    },
    {"name": "Secret", "type": "string", "jsonPath": ".spec.secretName"},
    {"name": "Issuer", "type": "string", "jsonPath": ".spec.issuerRef.name", "priority": 1},
]


def exactly(value):
    return {"matchType": "exact", "exact": value}


def rule_input(name, *resources, **spec):
    return {
        "displayName": name,
        "metadata": {"name": name},
        "spec": {"resources": [*resources], **spec},
    }


async def create_rule(api, name, *resources, **spec):
    await api.call(CREATE, rule=rule_input(name, *resources, **spec))


async def mirror_when(api, rule, resource, state, **expected):
    async def probe():
        edges = (await api.one(GET, name=rule))["mirrors"]["edges"]
        found = [each["node"] for each in edges if each["node"]["resource"] == resource]
        assert found
        assert found[0] | expected | {"state": state} == found[0], found[0]
        return found[0]

    return await eventually(probe)


async def listed(api, resource=None, **search):
    """By name."""
    search |= {"resource": exactly(resource)} if resource else {}
    return {each["metadata"]["name"]: each for each in await api.nodes(LIST, search=search)}


async def until_listed(api, resource, *names):
    async def probe():
        found = await listed(api, resource)
        assert found.keys() == {*names}, found
        return [found]

    return (await eventually(probe))[0]


class CustomKind:
    """In a group of its own, so that tests can share a cluster."""

    def __init__(self, cluster, kind="Certificate", *, scope="Namespaced", columns=COLUMNS):
        self._cluster, self._kind, self._scope, self._columns = cluster, kind, scope, columns
        self.plural, self.group = f"{kind.lower()}s", f"g{secrets.token_hex(4)}.test"
        self.name = f"{self.plural}.{self.group}"

    async def install(self, *versions, unserved=()):
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        each = {"schema": {"openAPIV3Schema": schema}, "additionalPrinterColumns": self._columns}
        versions = versions or ["v1"]
        spec = {
            "group": self.group,
            "scope": self._scope,
            "names": {"plural": self.plural, "kind": self._kind},
            "versions": [
                {"name": it, "served": it not in unserved, "storage": it == versions[0], **each}
                for it in versions
            ],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        await self._cluster.apply(head | {"metadata": {"name": self.name}, "spec": spec})
        await eventually(lambda: self._is_served(versions[-1]))
        return self

    async def _is_served(self, version):
        found = await self._cluster.kubectl("get", "--raw=/apis", check=False)
        path = f"--raw=/apis/{self.group}/{version}/{self.plural}"
        return f"{self.group}/{version}" in found and '"items"' in await self._cluster.kubectl(
            "get", path, check=False
        )

    async def remove(self):
        await self._cluster.kubectl("delete", "crd", self.name, "--ignore-not-found")

    def object(self, name, spec=None, *, version="v1", ready=None, message="", **metadata):
        place = {"namespace": "default"} if self._scope == "Namespaced" else {}
        conditions = [{"type": "Ready", "status": str(ready), "message": message}]
        return {
            "apiVersion": f"{self.group}/{version}",
            "kind": self._kind,
            "metadata": {"name": name, **place, **metadata},
            "spec": spec or {},
            "status": {} if ready is None else {"conditions": conditions},
        }
