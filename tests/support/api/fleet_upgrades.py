"""Operations on fleet upgrades."""

from tests.support.waiting import eventually

_FIELDS = """{
  requestedBy { userName } spec { version clusterSelector maxFailures stages { name } }
  status {
    isReady
    rollout { revision phase message clusters { clusterName state message } }
  }
}"""
CREATE = f"mutation ($u: FleetUpgradeIn!) {{ infra_createFleetUpgrade(upgrade: $u) {_FIELDS} }}"
UPDATE = f"mutation ($u: FleetUpgradeIn!) {{ infra_updateFleetUpgrade(upgrade: $u) {_FIELDS} }}"
GET = f"query ($name: String!) {{ infra_getFleetUpgrade(name: $name) {_FIELDS} }}"


def upgrade_input(name="spring", **spec):
    return {"metadata": {"name": name}, "spec": {"version": "1.34", "clusterSelector": ""} | spec}


async def in_phase(api, phase, name="spring"):
    """The rollout, with its clusters by name."""

    async def probe():
        rollout = (await api.one(GET, name=name))["status"]["rollout"]
        assert rollout["phase"] == phase, rollout
        return rollout | {"clusters": {it["clusterName"]: it for it in rollout["clusters"]}}

    return await eventually(probe, timeout=240, interval=0.2)
