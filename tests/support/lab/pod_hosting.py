"""Operations on clusters that are hosted as pods."""

from tests.support.api.managed_clusters import change
from tests.support.waiting import eventually

HOST = "host"
_FIELDS = """id endpoint syncStatus { state } status {
  isReady phase reason checks hosted { endpoint namespace ports { name port } }
}"""
GET = f"query ($name: String!) {{ infra_getCluster(name: $name) {{ {_FIELDS} }} }}"
JOIN = """query ($name: String!, $ttl: Int) {
  infra_getJoinCommand(clusterName: $name, ttlSeconds: $ttl) {
    command shortCommand endpoint tokenId expiresAt
  }
}"""


def guest_input(name="guest", spec=None, **hosted):
    return change(name, "hosted", {"hosted": {"hostCluster": HOST} | hosted} | (spec or {}))


async def guest_when(api, condition, name="guest", timeout=120):
    async def probe():
        cluster = await api.one(GET, name=name)
        assert condition(cluster), cluster["status"]
        return cluster

    return await eventually(probe, timeout, interval=0.25)


def check_says(step, text):
    return lambda cluster: text in cluster["status"]["checks"].get(step, {}).get("message", "")
