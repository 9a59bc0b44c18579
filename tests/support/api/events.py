"""Reading the timeline, and acting as a reconciler."""

from adapters.mongo.reconciling.leases import Leases, lease_key
from entities.records.status import CheckMeta
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, failed, passed, running, waiting

EVENTS = """query ($search: SearchEvents, $page: CursorPaginationIn) {
  infra_listEvents(search: $search, pagination: $page) {
    totalCount pageInfo { endCursor hasNextPage }
    edges { node {
      id time action kind name recordId recordVersion clusterName actor { userId } message check
      reason changedFields omittedChanges changes { path before after redacted }
    } }
  }
}"""


def search_for(**filters):
    """Times are passed as they are; anything else must match exactly."""
    return {
        name: value if name in ("since", "until") else {"matchType": "exact", "exact": value}
        for name, value in filters.items()
    }


async def timeline(api, **filters):
    """Oldest first."""
    return await api.nodes(EVENTS, search=search_for(**filters), page={"sortDirection": "ASC"})


_OUTCOMES = {"waiting": waiting, "running": running, "passed": passed, "failed": failed}


class StandIn:
    """Reports on one record as its reconciler would, with a new job each time."""

    def __init__(self, backend, account, kind, name, steps=("reach",)):
        self._records, self._leases = backend.store.records(kind, account), Leases(backend.store)
        self._kind, self._name, self._lease = kind, name, None
        self._steps = [CheckMeta(name=each, title=each.title()) for each in steps]

    async def job(self):
        record = await self._records.get({"metadata.name": self._name})
        self._lease = self._lease or await self._leases.acquire(lease_key(self._kind, record.id))
        return Job(self._kind, record, self._lease)

    async def report(self, outcome, *details, step="reach"):
        job = await self.job()
        Steps(job.record, self._steps).report(step, _OUTCOMES[outcome](*details))
        await job.publish()
