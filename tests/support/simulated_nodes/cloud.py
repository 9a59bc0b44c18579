"""Managed clusters without root: real reconcilers and control planes, and simulated nodes.

Each cluster gets a real API server, controller manager and scheduler at its endpoint, once its
first machine has been routed and given its join secret. Each running instance that was given one
becomes a Ready Node with its type's capacity, and the pods bound there are reported as running.

It is not a test of booting. No user data runs, no join secret is read, no container starts and no
firewall applies. There is one etcd whatever the number of control-plane machines, and it has no
pods, so only a k3s control-plane machine can leave it. `cloud_lab` does those things for real.
"""

import asyncio
import itertools
import secrets
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from ipaddress import IPv4Address
from urllib.parse import urlsplit

import pytest

from adapters.kubernetes import KubeClient, KubeError
from adapters.system.tasks import stop
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clouds.site import SITES, Place
from entities.machines.machine import MACHINES, MachinePhase, MachineRole, MachineSpec
from entities.records.kind import NAME
from services.built_clusters.pki import issue_access, pki_of
from services.clouds.catalogue import instance_types
from services.machines.life_cycle import add_machine, machines_of, retire
from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.simulated_nodes.control_plane import (
    managed_plane,
    node_manifest,
    report_node,
    report_pod,
)
from tests.support.timing import override_timing
from tests.support.waiting import eventually

REGIONS = {"aws": "eu-west-1", "gcp": "europe-west1"}
_WORKERS = {
    "aws": {"instance_type": "t3.medium", "disk_type": "gp3"},
    "gcp": {"instance_type": "e2-medium", "disk_type": "pd-balanced"},
}
_TIMING = {
    "busy_poll": 0.2,
    "pending_poll": 0.2,
    "step_first_retry": 0.2,
    "step_longest_retry": 1,
    "machine_settled_poll": 0.4,
    "site_listing": 1,
    "cloud_visibility": 3,
    "cluster_settled_poll": 0.5,
    "mirror_booting_retry": 0.5,
    "backup_final_retry": 0.01,
}
_TICK = 0.3


def _own_loopback():
    """Every API server wants port 6443, so runs side by side need addresses of their own."""
    first = IPv4Address("127.128.0.0") + secrets.randbelow(2**13) * 2**10
    addresses = (str(first + n) for n in itertools.count() if n % 256 not in (0, 255))
    return lambda: next(addresses)


async def _node_names(kube):
    return {each["metadata"]["name"] for each in (await kube.get("/api/v1/nodes"))["items"]}


class SimulatedFleet:
    """`api` is an admin of an account with the provider secrets `aws` and `gcp`."""

    def __init__(self, mongo_url, directory):
        self._mongo_url, self._directory = mongo_url, directory
        self.joins = lambda machine: True
        """Whether a `Machine` may register its node."""
        self.unready = set()
        """The names of nodes that have stopped reporting."""
        self.planes = {}
        """Each running cluster's `ControlPlane`, by name: use `kubectl`, `apply`, `get_json`."""

    async def __aenter__(self):
        # pytest has to be the first to import its plugins, to rewrite their assertions.
        from tests.support.api import in_process
        from tests.support.aws.fixtures import SimulatedAws
        from tests.support.gcp.fixtures import SimulatedGcp

        async with AsyncExitStack() as stack:
            enter, allocate = stack.enter_async_context, _own_loopback()
            stack.enter_context(override_timing(**_TIMING))
            self.aws = await enter(SimulatedAws(allocate=allocate))
            self.gcp = await enter(SimulatedGcp(allocate=allocate))
            clouds = {"AWS_ENDPOINT_URL": self.aws.url, "gcp_endpoint": self.gcp.url}
            self.backend = await enter(
                in_process.recycled_backend(
                    self._mongo_url, self._directory, in_process.OPERATOR_TOKEN, **clouds
                )
            )
            operator = in_process.Api(
                await enter(in_process.client_of(self.backend)), in_process.OPERATOR_TOKEN
            )
            self.api = await operator.new_account()
            self.aws_keys, self.gcp_key = await self.aws.create_stack_user(), self.gcp.create_key()
            await self.add_secret("aws", "aws")
            await self.add_secret("gcp", "gcp")
            self._booting = asyncio.ensure_future(self._boot_clusters())
            stack.push_async_callback(self._stop_booting)
            await enter(in_process.reconciling(self.backend))
            self._running = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._running.aclose()

    async def add_secret(self, name, provider):
        """Another name for the same AWS account or Google Cloud project."""
        keys = {"accessKey": self.aws_keys.access_key, "secretKey": self.aws_keys.secret_key}
        block = {
            "aws": {"authMechanism": "secret_keys", "authSecretKeys": keys},
            "gcp": {"serviceAccountJSON": self.gcp_key},
        }[provider]
        await self.api.call(CREATE_SECRET, secret=secret_input(name, provider, **{provider: block}))
        if aws := (await self._records(PROVIDER_SECRETS).get({NAME: name})).aws:
            await self.aws.create_instance_profile(aws.cf_param_instance_profile_name)

    async def create_cluster(self, name, provider="aws", *, wait=True, **spec):
        """The `Cluster`, once it is ready. `spec` adds to its input's spec."""
        secret = {"name": provider}
        block = {
            "aws": {"credentials": {"authMechanism": "secret_keys", "secretRef": secret}},
            "gcp": {"credentialsRef": secret},
        }[provider] | {"region": REGIONS[provider]}
        spec = {"cloudProvider": provider, "availabilityMode": "dev", provider: block} | spec
        await self.api.call(
            "mutation ($c: ClusterIn!) { infra_createCluster(cluster: $c) { id } }",
            c={"displayName": name, "metadata": {"name": name}, "spec": spec},
        )

        async def ready():
            cluster = await self.cluster(name)
            assert cluster.status.is_ready or not wait, cluster.status.reason
            return cluster

        return await self.until(ready)

    async def delete_cluster(self, name):
        """Returns once its record has gone."""
        await self.api.call("mutation ($n: String!) { infra_deleteCluster(name: $n) }", n=name)

        async def gone():
            cluster = await self.cluster(name)
            assert cluster is None, cluster.status.reason
            return True

        await self.until(gone)

    async def add_worker(self, cluster_name, provider="aws", secret=None, *, wait=True, **spec):
        """A `Machine` in no pool, once it runs. `spec` replaces fields of its `MachineSpec`."""
        place = Place(provider=provider, region=REGIONS[provider], secret_name=secret or provider)
        usual = {
            "role": MachineRole.WORKER,
            "place": place,
            "zone": f"{place.region}{'b' if provider == 'aws' else '-b'}",
            "architecture": "amd64",
            "disk_gib": 50,
        }
        cluster = await self.cluster(cluster_name)
        wanted = MachineSpec(**usual | _WORKERS[provider] | spec)
        machine = await self.backend.store.transaction(lambda tx: add_machine(tx, cluster, wanted))
        return await self.in_phase(machine, MachinePhase.RUNNING) if wait else machine

    async def remove(self, machine, *, wait=True):
        await self.backend.store.transaction(lambda tx: retire(tx, machine))
        if wait:
            await self.gone(machine)

    async def cluster(self, name):
        return await self._records(MANAGED_CLUSTERS).get({NAME: name})

    async def machines(self, cluster_name):
        return await self._records(MACHINES).all({"clusterName": cluster_name})

    async def sites(self, cluster_name):
        return await self._records(SITES).all({"clusterName": cluster_name})

    async def latest(self, machine):
        return await self._records(MACHINES).get({"_id": machine.id})

    async def machine_when(self, machine, condition):
        async def probe():
            found = await self.latest(machine)
            assert condition(found), found and (found.phase, found.status.checks)
            return found or True

        return await self.until(probe)

    async def in_phase(self, machine, phase):
        return await self.machine_when(machine, lambda found: found.phase == phase)

    async def gone(self, machine):
        await self.machine_when(machine, lambda found: found is None)

    async def until(self, probe, timeout=120):
        """`eventually`, which ends at once if a control plane could not start."""

        def while_booting():
            if self._booting.done():
                raise RuntimeError("the simulated fleet has stopped") from self._booting.exception()
            return probe()

        return await eventually(while_booting, timeout, interval=0.2)

    def _records(self, kind):
        return self.backend.store.records(kind, self.api.account)

    async def _stop_booting(self):
        if self._booting.done():
            self._booting.result()
        await stop(self._booting)

    async def _boot_clusters(self):
        started = set()
        async with asyncio.TaskGroup() as clusters:
            while True:
                for cluster in await self._records(MANAGED_CLUSTERS).all({}):
                    if cluster.id not in started and await self._may_found(cluster):
                        started.add(cluster.id)
                        clusters.create_task(self._run_cluster(cluster))
                await asyncio.sleep(_TICK)

    async def _may_found(self, cluster):
        if not cluster.endpoint:
            return False
        cloud = getattr(self, cluster.place().provider)
        routed = cloud.endpoints().get(urlsplit(cluster.endpoint).hostname, ())
        return any(
            self._may_join(machine) and machine.instance_id in routed
            for machine in await machines_of(self.backend.store, cluster)
        )

    def _may_join(self, machine):
        return machine.secret_given_at and machine.holds_secret and self.joins(machine)

    async def _run_cluster(self, cluster):
        name, address = cluster.metadata.name, urlsplit(cluster.endpoint).hostname
        assert IPv4Address(address).is_loopback
        access = issue_access(
            self.backend.keys, cluster, cluster.endpoint, "fleet", timedelta(days=1)
        )
        plane = managed_plane(
            self._directory / cluster.id, address, pki_of(self.backend.keys, cluster)
        )
        registered = set()
        async with (
            plane,
            KubeClient(access, self.backend.connector.egress, request_timeout=5) as kube,
        ):
            self.planes[name] = plane
            while await self._records(MANAGED_CLUSTERS).get({"_id": cluster.id}):
                # Tests stop the API server, and change objects at any time.
                with suppress(KubeError):
                    await self._play_kubelets(kube, cluster, registered)
                await asyncio.sleep(_TICK)
        if self.planes.get(name) is plane:
            del self.planes[name]

    async def _play_kubelets(self, kube, cluster, registered):
        machines = await machines_of(self.backend.store, cluster)
        running = {each.id for cloud in (self.aws, self.gcp) for each in cloud.instances()}
        alive = {each.metadata.name: each for each in machines if each.instance_id in running}
        for name, machine in alive.items():
            if name not in registered and self._may_join(machine):
                sizes = await instance_types(
                    self.backend.cloud_sites, cluster.account_name, machine.spec.place
                )
                size = next(each for each in sizes if each.name == machine.spec.instance_type)
                if name not in await _node_names(kube):
                    await kube.create("/api/v1/nodes", node_manifest(machine, size))
                registered.add(name)
        pods = (await kube.get("/api/v1/pods"))["items"]
        ready = {}
        for node in (await kube.get("/api/v1/nodes"))["items"]:
            name = node["metadata"]["name"]
            ready[name] = name in alive and name not in self.unready
            await report_node(kube, node, is_ready=ready[name])
        for pod in pods:
            await report_pod(kube, pod, ready)


@pytest.fixture
async def simulated_fleet(mongo_url, tmp_path_factory):
    async with SimulatedFleet(mongo_url, tmp_path_factory.mktemp("fleet")) as cloud:
        yield cloud
