"""A real Kubernetes control plane as processes on loopback. It has no nodes and needs no root."""

import signal
import ssl
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from urllib.parse import urlsplit

import httpx
import pytest

from adapters.toolchain import locate
from tests.support.components.programs import (
    ETCD,
    KUBE_APISERVER,
    KUBE_CONTROLLER_MANAGER,
    KUBE_SCHEDULER,
)
from tests.support.lab.cluster_access import ClusterAccess
from tests.support.lab.processes import Daemon
from tests.support.pki import Authority
from tests.support.waiting import free_port

# No kubelet stands behind the Nodes, Pods and VolumeAttachments that tests write by hand, so these
# controllers would change or delete them at some point during a test.
_CONTROLLERS = (
    "*,-node-lifecycle-controller,-taint-eviction-controller,-pod-garbage-collector-controller,"
    "-persistentvolume-attach-detach-controller"
)
# Go programs then collect garbage less often, and no idle thread spins.
_FRUGAL = ("env", "GOGC=400", "GOMAXPROCS=1")


class ControlPlane(ClusterAccess):
    """etcd and an API server, with a controller manager and a scheduler unless told otherwise."""

    def __init__(self, directory, *, controllers=True, flags=()):
        self.port = free_port()
        super().__init__(directory, f"https://127.0.0.1:{self.port}", Authority("kubernetes"))
        self._controllers, self._flags = controllers, flags
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._apiserver = None
        self._running, self._clients = AsyncExitStack(), AsyncExitStack()

        self._ca = self.authority.identity.write(directory, "ca")
        self._client_cas = self._ca[0]
        self._serving = self.authority.server("127.0.0.1", "localhost").write(directory, "serving")
        _, self._token_key = self.authority.client("tokens").write(directory, "tokens")
        self._tls = ssl.create_default_context(cadata=self.ca_pem)
        self._tls.load_cert_chain(*self.admin.write(directory, "admin"))

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            await self._start_etcd(stack)
            stack.push_async_callback(self.stop_apiserver)
            await self.start_apiserver()
            self._running = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._running.aclose()

    async def start_apiserver(self):
        """Have the API server ready at `url`, whether it is stopped, paused or running."""
        if is_new := self._apiserver is None:
            self._apiserver = await self._spawn_apiserver(self, self.port)
        self.resume_apiserver()
        await self._apiserver.wait_until(lambda: self._answers(f"{self.url}/readyz"))
        if is_new and self._controllers:
            await self._start_clients()

    async def stop_apiserver(self):
        """Kill it: an orderly shutdown waits a minute for open watches."""
        # They would back off for up to a minute, well into the tests that follow.
        await self._clients.aclose()
        if self._apiserver is not None:
            await self._apiserver.kill()
            self._apiserver = None

    def pause_apiserver(self):
        """Connections stay open and go silent."""
        self._apiserver.process.send_signal(signal.SIGSTOP)

    def resume_apiserver(self):
        self._apiserver.process.send_signal(signal.SIGCONT)

    @asynccontextmanager
    async def side_door(self):
        """A second API server over the same etcd, for writes while `url` does not answer.

        It has a controller manager of its own, so that finalizers run and deletes finish.
        """
        port = free_port()
        url = f"https://127.0.0.1:{port}"
        side = ClusterAccess(self.directory / f"side-{port}", url, self.authority)
        async with AsyncExitStack() as stack:
            apiserver = await self._spawn_apiserver(side, port)
            stack.push_async_callback(apiserver.kill)
            await apiserver.wait_until(lambda: self._answers(f"{url}/readyz"))
            if self._controllers:
                await self._start_controller_manager(stack, side)
            yield side

    async def _start_clients(self):
        accounts = f"{self.url}/api/v1/namespaces/{{}}/serviceaccounts/default"
        # Its return shows that the controllers are at work.
        await self._answers(accounts.format("kube-public"), "DELETE")
        await _spawn(self._clients, self, KUBE_SCHEDULER, *_client_flags(self))
        manager = await self._start_controller_manager(self._clients, self)
        # Pods are refused until their namespace has this account.
        for namespace in ("kube-public", "default"):
            await manager.wait_until(partial(self._answers, accounts.format(namespace)))

    async def _start_etcd(self, stack):
        peer_url = f"http://127.0.0.1:{free_port()}"
        etcd = await _spawn(
            stack,
            self,
            ETCD,
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
        )
        await etcd.wait_until(lambda: self._answers(f"{self._etcd_url}/health"))

    async def _spawn_apiserver(self, access, port):
        return Daemon(
            access.directory / "kube-apiserver.log",
            *_FRUGAL,
            await locate(KUBE_APISERVER),
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={urlsplit(access.url).hostname}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--tls-cert-file={self._serving[0]}",
            f"--tls-private-key-file={self._serving[1]}",
            f"--client-ca-file={self._client_cas}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._token_key}",
            f"--service-account-signing-key-file={self._token_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            *self._flags,
        )

    async def _start_controller_manager(self, stack, access):
        return await _spawn(
            stack,
            access,
            KUBE_CONTROLLER_MANAGER,
            *_client_flags(access),
            f"--controllers={_CONTROLLERS}",
            f"--root-ca-file={self._ca[0]}",
            f"--service-account-private-key-file={self._token_key}",
            f"--flex-volume-plugin-dir={self.directory / 'volume-plugins'}",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )

    async def _answers(self, url, method="GET"):
        async with httpx.AsyncClient(verify=self._tls, trust_env=False) as client:
            try:
                return (await client.request(method, url)).is_success
            except httpx.TransportError:
                return False


async def _spawn(stack, access, program, *flags):
    log = access.directory / f"{program.executable}.log"
    daemon = Daemon(log, *_FRUGAL, await locate(program), *flags)
    stack.push_async_callback(daemon.kill)
    return daemon


def _client_flags(access):
    return f"--kubeconfig={access.kubeconfig_path}", "--secure-port=0", "--leader-elect=false"


@pytest.fixture(scope="session")
async def _shared_control_plane(tmp_path_factory):
    async with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture(scope="module")
async def control_plane(_shared_control_plane):
    """Shared by all tests. One that stops or pauses it calls `start_apiserver` in a `finally`.

    Each file finds it without nodes, because a template's release waits for its pods if it has one.
    """
    await _shared_control_plane.kubectl("delete", "nodes", "--all")
    return _shared_control_plane


@pytest.fixture(scope="session")
async def other_control_plane(tmp_path_factory):
    """A different cluster, without controllers."""
    async with ControlPlane(tmp_path_factory.mktemp("other-plane"), controllers=False) as plane:
        yield plane
