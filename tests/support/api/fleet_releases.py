"""Fleet releases through the API, and what `helm` and `kubectl` find of them."""

import json
import secrets

from tests.support.api.operations import attach
from tests.support.api.releases import App, app_chart
from tests.support.waiting import eventually

FIELDS = """{
  id recordVersion
  spec { values valuesYaml clusterSelector overrides { clusterSelector values } }
  status {
    isReady resolvedVersion chartDigest checkResults { generation }
    rollout {
      revision phase message isPaused approvals { stage approvedBy { userName } }
      stages { name phase total done } clusters { clusterName stage state message since }
    }
  }
}"""
CREATE = f"mutation ($r: FleetReleaseIn!) {{ infra_createFleetRelease(release: $r) {FIELDS} }}"
UPDATE = f"mutation ($r: FleetReleaseIn!) {{ infra_updateFleetRelease(release: $r) {FIELDS} }}"
GET = f"query ($name: String!) {{ infra_getFleetRelease(name: $name) {FIELDS} }}"
DELETE = """mutation ($name: String!, $force: Boolean) {
  infra_deleteFleetRelease(name: $name, force: $force)
}"""
STAGES = [
    {"name": "dev", "clusterSelector": "env=dev"},
    {"name": "prod", "clusterSelector": "env=prod"},
]


def fleet_input(name="shop", namespace=None, **spec):
    return {"metadata": {"name": name, "namespace": namespace}, "spec": spec}


def steering(field, name="shop", **arguments):
    given = ", ".join(f"{key}: {json.dumps(it)}" for key, it in {"name": name, **arguments}.items())
    return f"mutation {{ infra_{field}({given}) {FIELDS} }}"


def states(fleet):
    return {each["clusterName"]: each["state"] for each in fleet["status"]["rollout"]["clusters"]}


async def attach_in_stages(api, **planes):
    for name, plane in planes.items():
        await attach(api, name, plane.kubeconfig, labels={"env": name})


class Shop:
    """One fleet release with a chart and a namespace of its own, on the clusters dev and prod."""

    def __init__(self, api, repository, dev, prod):
        self.api, self.repository = api, repository
        self.namespace = self.chart = f"app-{secrets.token_hex(4)}"
        self.dev, self.prod = (self._seen_in(plane) for plane in (dev, prod))

    def _seen_in(self, plane):
        app = App(self.api, plane, self.repository, "shop")
        app.namespace = app.chart = self.chart
        app.publish("1.0.0")
        return app

    def publish(self, version, more_templates=None):
        self.repository.publish(app_chart(self.chart, version, more_templates))

    def input(self, **spec):
        usual = {"chartRepoURL": self.repository.url, "chartName": self.chart, "stages": STAGES}
        return fleet_input("shop", self.namespace, **usual | {"clusterSelector": "env"} | spec)

    async def create(self, **spec):
        return await self.api.one(CREATE, r=self.input(**spec))

    async def update(self, **spec):
        return await self.api.one(UPDATE, r=fleet_input(**spec))

    async def install(self, **spec):
        await self.create(**spec)
        return await self.when("Completed")

    async def steer(self, field, **arguments):
        return await self.api.one(steering(field, **arguments))

    async def when(self, phase=None, **clusters):
        """Once its reconciler says so of its present version."""

        async def probe():
            fleet = await self.api.one(GET, name="shop")
            status, shown = fleet["status"], json.dumps(fleet["status"]["rollout"], indent=1)
            assert fleet["recordVersion"] in [it["generation"] for it in status["checkResults"]]
            assert phase in (None, status["rollout"]["phase"]), shown
            assert {name: states(fleet).get(name) for name in clusters} == clusters, shown
            return fleet

        return await eventually(probe, 120, 0.05)

    async def greetings(self):
        return [(await each.data())["greeting"] for each in (self.dev, self.prod)]

    async def events(self, *actions):
        query = """{ infra_listEvents(
          search: {name: {matchType: exact, exact: "shop"}}, pagination: {sortDirection: ASC}
        ) { edges { node { kind action clusterName message time actor { userName } } } } }"""
        return [each for each in await self.api.nodes(query) if each["action"] in actions]
