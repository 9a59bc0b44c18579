"""`fleetgraph serve --demo`: a real cluster to explore, made as any client would make it."""

import asyncio
import base64
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from adapters.kubernetes import Failure, KubeClient, KubeError, tolerating
from adapters.system.private_files import write_private
from app.cli.client.api import ApiClient
from app.cli.client.servers import connect_locally
from app.settings.settings import Settings
from entities.base import Document, value_at
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from entities.errors import AlreadyExists, ApiError, Conflict, NotFound, StartupError, Unavailable

CLUSTER, RELEASE, VOLUME = "demo", "cache", "demo-volume"
_POLL_SECONDS = 0.25
# A quarter of an hour, because a first run downloads the programs.
_POLLS = 3600
_CREATE = "mutation ($cluster: ClusterIn!) { infra_createCluster(cluster: $cluster) { id } }"
_GET = """query ($name: String!) { infra_getCluster(name: $name) {
  spec { cloudProvider hosted { hostCluster } } status { isReady phase reason }
} }"""
_KUBECONFIG = """mutation ($name: String!) {
  infra_issueKubeconfig(kubeconfig: {clusterNames: [$name]}) { text }
}"""
_DIRECT = "mutation ($name: String!) { infra_issueDirectKubeconfig(clusterName: $name) { value } }"
_INSTALL = """mutation ($cluster: String!, $service: ManagedServiceIn!) {
  infra_installManagedService(clusterName: $cluster, service: $service) { id }
}"""
_GET_RELEASE = """query ($cluster: String!, $name: String!) {
  infra_getHelmRelease(clusterName: $cluster, name: $name) {
    status { isReady } syncStatus { error }
  }
}"""
_GET_VOLUME = """query ($cluster: String!, $name: String!) {
  infra_getPV(clusterName: $cluster, name: $name) { status { phase } }
}"""
TOUR = f"""{{
  infra_getCluster(name: "{CLUSTER}") {{ kubernetesVersion status {{ isReady checks }} }}
  infra_listPVCs(clusterName: "{CLUSTER}") {{
    edges {{ node {{ metadata {{ name }} spec {{ volumeName }} status {{ phase }} }} }}
  }}
  infra_getHelmRelease(clusterName: "{CLUSTER}", name: "{RELEASE}") {{ status {{ isReady }} }}
}}"""


async def run_demo(settings: Settings) -> None:
    """A failure of the demo does not stop the server."""
    kubeconfig = settings.directory().path / "demo-kubeconfig"
    try:
        demo = _Demo(connect_locally(settings.data_dir))
        _say(f"\nDemo: starting the cluster {CLUSTER!r}. The first time, this downloads it.")
        await demo.cluster()
        write_private(kubeconfig, (await demo.kubeconfig()).encode())
        _say("Demo: adding a volume and installing the Redis chart.")
        await _add_volume(settings.egress_policy(), await demo.direct_kubeconfig())
        await demo.release()
    except (ApiError, KubeError, StartupError) as error:
        _say(f"The demo stopped: {error}")
    else:
        _say(_next_steps(kubeconfig))


class _Demo:
    def __init__(self, api: ApiClient) -> None:
        self._api = api

    async def cluster(self) -> None:
        wanted = {
            "displayName": "Demo",
            "metadata": {"name": CLUSTER},
            "spec": {"cloudProvider": "hosted"},
        }
        try:
            found = await self._call(_GET, name=CLUSTER)
        except NotFound:
            await self._call(_CREATE, cluster=wanted)
        else:
            if found["spec"] != {"cloudProvider": "hosted", "hosted": {"hostCluster": None}}:
                raise Conflict(f"Another cluster is named {CLUSTER!r}. Use another --data-dir.")
        await self._wait(_cluster_is_ready, "status.reason", _GET, name=CLUSTER)

    async def kubeconfig(self) -> str:
        return str((await self._call(_KUBECONFIG, name=CLUSTER))["text"])

    async def direct_kubeconfig(self) -> str:
        """The egress policy may not let this process dial its own public address."""
        return base64.b64decode((await self._call(_DIRECT, name=CLUSTER))["value"]).decode()

    async def release(self) -> None:
        # No node could ever make its pod ready.
        service = {"category": "caches", "template": "redis", "wait": False}
        with suppress(AlreadyExists):
            named = service | {"metadata": {"name": RELEASE}}
            await self._call(_INSTALL, cluster=CLUSTER, service=named)
        await self._wait(_is_ready, "syncStatus.error", _GET_RELEASE, cluster=CLUSTER, name=RELEASE)
        await self._wait(_is_bound, "status.phase", _GET_VOLUME, cluster=CLUSTER, name=VOLUME)

    async def _call(self, query: str, **variables: Any) -> Document:
        return dict(await asyncio.to_thread(self._api.one, query, **variables))

    async def _wait(
        self, is_done: Callable[[Document], bool], obstacle: str, query: str, **variables: Any
    ) -> None:
        found: Document = {}
        for _ in range(_POLLS):
            with suppress(NotFound):
                if is_done(found := await self._call(query, **variables)):
                    return
            await asyncio.sleep(_POLL_SECONDS)
        state = value_at(found, obstacle) or "nothing happens"
        raise Unavailable(f"It gave up waiting for {variables['name']!r}: {state}")


def _cluster_is_ready(cluster: Document) -> bool:
    if cluster["status"]["phase"] == "Failed":
        raise Conflict(cluster["status"]["reason"])
    return _is_ready(cluster)


def _is_ready(record: Document) -> bool:
    return bool(record["status"]["isReady"])


def _is_bound(volume: Document) -> bool:
    return bool(value_at(volume, "status.phase") == "Bound")


async def _add_volume(egress: EgressPolicy, kubeconfig: str) -> None:
    """As kubectl would: without nodes, no storage driver could make one."""
    access = parse_kubeconfig(kubeconfig, None).model_copy(update={"is_own_listener": True})
    volume = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": VOLUME},
        "spec": {
            "capacity": {"storage": "2Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": "/var/lib/fleetgraph-demo"},
        },
    }
    async with KubeClient(access, egress) as kube:
        # Just after the server has restarted, the record may still say that the cluster is ready.
        for _ in range(_POLLS):
            with tolerating(Failure.CONNECTION, Failure.SERVER):
                await kube.apply(f"/api/v1/persistentvolumes/{VOLUME}", volume)
                return
            await asyncio.sleep(_POLL_SECONDS)
    raise Unavailable("The cluster does not answer. infra_getCluster shows its checks.")


def _next_steps(kubeconfig: Path) -> str:
    tour = "\n".join(f"  {line}" for line in TOUR.splitlines())
    return f"""
The demo is ready: the cluster {CLUSTER!r} has the release {RELEASE!r} and a bound volume.
It is a control plane without nodes, so its pod stays Pending.

Try this in GraphiQL:
{tour}

Change the cluster, and query it again. The kubeconfig lasts 8 hours:
  export KUBECONFIG={shlex.quote(str(kubeconfig))}
  kubectl get pv,pvc,statefulsets
  kubectl create namespace mine

Remove it all:
  mutation {{ infra_deleteCluster(name: "{CLUSTER}") }}"""


def _say(text: str) -> None:
    print(text, flush=True)  # noqa: T201
