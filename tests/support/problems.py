"""Objects in trouble, and a cluster into which a test stores them as its mirror would."""

from dataclasses import dataclass
from datetime import timedelta

from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.mirror.mirrored import SOURCES
from entities.mirror.observation import COMPARED_FIELDS, Observation
from entities.records.status import Check, CheckState
from tests.support.api.in_process import Api
from tests.support.api.operations import create_cluster
from tests.support.object_states import container_status
from tests.support.seeding import manifest, pod, warning

UNHEALTHY = """query ($cluster: String, $namespace: String, $limit: Int) {
  infra_fleetSummary(limit: $limit) {
    unhealthy(clusterName: $cluster, namespace: $namespace) {
      total unseenClusters unseen { clusterName cause resources reason }
      items {
        kind objectKind name namespace clusterName category reason since failingPods podName stale
      }
    }
  }
}"""
BACKING_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}
_START = now().replace(microsecond=0)


def ago(**span):
    return f"{now() - timedelta(**span):%Y-%m-%dT%H:%M:%SZ}"


async def unhealthy(api, **variables):
    return (await api.one(UNHEALTHY, **variables))["unhealthy"]


@dataclass
class Mirror:
    api: Api
    store: object
    name: str

    @classmethod
    async def of(cls, api, backend, name="prod"):
        """A cluster that answers, with every kind current."""
        await create_cluster(api, name)
        mirror = cls(api, backend.store, name)
        await mirror.report(*(source.check for _, source in SOURCES))
        await mirror.put(manifest("Namespace", "default", {}))
        return mirror

    async def report(self, *checks, reason="", heard=timedelta(seconds=55)):
        passed = Check(status=True, state=CheckState.PASSED, reason=reason).document()
        fields = {f"status.checks.{each}": passed for each in checks}
        clusters = self.store.records(CLUSTERS, self.api.account)
        await clusters.set({"metadata.name": self.name}, fields | {"lastOnlineAt": now() + heard})

    async def put(self, *objects):
        account = self.api.account
        cluster = await self.store.records(CLUSTERS, account).get({"metadata.name": self.name})
        for made in objects:
            kind, source = next(each for each in SOURCES if each[1].kind == made["kind"])
            born = {"creationTimestamp": _START - timedelta(days=30)}
            made = made | {"metadata": born | made["metadata"]}
            seen = Observation.of(kind, made, source=source)
            records = self.store.records(kind, account)
            key = kind.key_of(seen.record(cluster, None).document())
            stored = next(iter(await records.documents(key, COMPARED_FIELDS)), None)
            await records.replace([seen.record(cluster, stored)])

    async def problems(self, *fields):
        """The items, or with `fields` a sorted tuple of those for each."""
        items = (await unhealthy(self.api, cluster=self.name))["items"]
        return sorted(tuple(each[it] for it in fields) for each in items) if fields else items


def condition(name, status, since=None, **more):
    return {"type": name, "status": status, "lastTransitionTime": since or ago(hours=1), **more}


def run(lasted=1, ended=5, code=1, reason="Error"):
    """A container's run of `lasted` seconds, which `ended` seconds ago."""
    times = {"startedAt": ago(seconds=ended + lasted), "finishedAt": ago(seconds=ended)}
    return {"terminated": {"exitCode": code, "reason": reason, **times}}


def running(seconds):
    return {"running": {"startedAt": ago(seconds=seconds)}}


def pod_in(name, state, *, last=None, restarts=0, ready=False, phase="Running", **metadata):
    main = container_status("main", state, ready=ready, restarts=restarts, lastState=last)
    conditions = [condition("PodScheduled", "True"), condition("Ready", str(ready))]
    status = {"phase": phase, "conditions": conditions, "containerStatuses": [main]}
    return pod(name, node="worker", **metadata) | {"status": status}


def crashing(name, **metadata):
    return pod_in(name, BACKING_OFF, last=run(code=3), restarts=57, **metadata)


def waiting(name, reason, **metadata):
    return pod_in(name, {"waiting": {"reason": reason}}, phase="Pending", **metadata)


def warned(kind, name, reason, message, namespace="default", seen=None):
    said = {"reason": reason, "message": message, "lastTimestamp": seen or ago(seconds=1)}
    return warning(f"{name}.{len(message)}", manifest(kind, name, {}, namespace), **said)
