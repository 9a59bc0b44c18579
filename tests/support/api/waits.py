"""Long polls."""

import asyncio

from tests.support.waiting import eventually

WAIT = """query (
  $kind: RecordKind!, $name: String!, $cluster: String, $namespace: String, $until: WaitCondition,
  $seconds: Int = 120
) {
  infra_wait(
    kind: $kind, name: $name, clusterName: $cluster, namespace: $namespace, for: $until,
    timeoutSeconds: $seconds
  ) { outcome message recordVersion checks { name state } failedCheck { name reason message } }
}"""


def wait(api, kind, name, **options):
    return api.one(WAIT, kind=kind, name=name, **options)


async def until_waiting(backend, api, count=1):
    await eventually(lambda: backend.feed._followers[api.account] == count, interval=0.005)


async def begun(backend, api, kind, name, **options):
    """A wait that has looked at its record, and found that it must wait."""
    await until_waiting(backend, api, 0)
    waiting = asyncio.ensure_future(wait(api, kind, name, **options))
    await until_waiting(backend, api)
    return waiting
