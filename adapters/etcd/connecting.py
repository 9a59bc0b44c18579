"""The ways to one member of etcd."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from adapters.etcd.answers import EtcdError
from adapters.kubernetes import KubeClient
from adapters.kubernetes.port_forward import forwarded
from entities.built_clusters.pki import KeyPair, issue_leaf

if TYPE_CHECKING:
    from adapters.etcd.client import EtcdClient

CLIENT_PORT = 2379
_LIFETIME = timedelta(hours=1)


def etcd_on_loopback(port: int, authority: KeyPair) -> AbstractAsyncContextManager["EtcdClient"]:
    return _connected(f"ipv4:127.0.0.1:{port}", authority)


def etcd_at_socket(
    socket: Path, authority: KeyPair | None = None
) -> AbstractAsyncContextManager["EtcdClient"]:
    return _connected(f"unix://{quote(str(socket))}", authority)


@asynccontextmanager
async def etcd_in_pod(
    kube: KubeClient, namespace: str, pod: str, authority: KeyPair
) -> AsyncIterator["EtcdClient"]:
    """Through a port-forward. TLS runs from here to etcd, so nothing on the way reads it."""
    async with forwarded(kube, namespace, pod, CLIENT_PORT) as forward:
        try:
            async with etcd_at_socket(forward.socket, authority) as etcd:
                yield etcd
        except EtcdError as error:
            raise forward.failure or error from None


@asynccontextmanager
async def _connected(target: str, authority: KeyPair | None) -> AsyncIterator["EtcdClient"]:
    # No child process uses gRPC, and its fork handlers would hold up the start of each one.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # Imported here, so that a server which builds no cluster never loads gRPC.
    from adapters.etcd.client import EtcdClient

    tls = None
    if authority:
        tls = authority.certificate, issue_leaf(authority, "fleetgraph", _LIFETIME)
    client = EtcdClient(target, tls)
    try:
        yield client
    finally:
        await client.close()
