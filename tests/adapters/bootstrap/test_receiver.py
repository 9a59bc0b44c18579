import hashlib
import io
import os
import socket
import stat
from datetime import timedelta

import pytest

from adapters.bootstrap.receiver import Receiver
from adapters.kubernetes import KubeClient, KubeError
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import ClusterPki
from entities.egress import EgressPolicy
from tests.support.components.receiver import receiving
from tests.support.waiting import eventually, free_port

LOOPBACK = EgressPolicy(allow_loopback=True)


async def test_it_takes_one_whole_snapshot_and_only_from_the_holder_of_etcds_authority(tmp_path):
    pki, port, old = ClusterPki.generate(), free_port(), tmp_path / "etcd"
    url, data = f"https://127.0.0.1:{port}", os.urandom(3 * 2**20 + 5)
    snapshot = data + hashlib.sha256(data).digest()
    old.mkdir()
    async with (
        receiving(tmp_path, pki, "127.0.0.1", port, old) as process,
        Receiver(url, pki, LOOPBACK) as receiver,
    ):
        await eventually(receiver.is_listening)

        admin = pki.access(Distribution.KUBEADM, url, "admin", timedelta(hours=1))
        admin.insecure_skip_tls_verify = True
        async with KubeClient(admin, LOOPBACK) as kube:
            with pytest.raises(KubeError) as refusal:
                await kube.get("/version")
        assert refusal.value.failure in ("TLS", "CONNECTION")
        async with Receiver(url, ClusterPki.generate(), LOOPBACK) as stranger:
            assert not await stranger.is_listening()
        async with Receiver(url, pki, EgressPolicy()) as forbidden:
            with pytest.raises(KubeError, match="EGRESS_ALLOW"):
                await forbidden.is_listening()

        with pytest.raises(KubeError, match="wrong digest"):
            await receiver.send(io.BytesIO(b"?" + snapshot))
        assert old.exists()
        assert not (tmp_path / "snapshot.db").exists()

        # A health check that connects and says nothing holds nobody up.
        with socket.create_connection(("127.0.0.1", port)):
            await receiver.send(io.BytesIO(snapshot))
            await eventually(lambda: process.poll() == 0)
    assert (tmp_path / "snapshot.db").read_bytes() == snapshot
    assert stat.S_IMODE((tmp_path / "snapshot.db").stat().st_mode) == 0o600
    assert not old.exists()
