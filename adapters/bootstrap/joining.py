"""What lets one machine join: a short-lived token, and the secret that its cloud hands it."""

import gzip
import io
import secrets
import string
import tarfile
from base64 import b64encode
from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import IPv4Address

from adapters.bootstrap import k3s, kubeadm
from adapters.bootstrap.node_boot import NodeBoot, NodeRole
from adapters.bootstrap.package_files import HOME, Files
from adapters.bootstrap.receiver import receiver_identity
from entities.base import Document, now
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import ClusterPki
from entities.clouds.cloud import CloudError, CloudFailure, Instance


@dataclass(frozen=True, repr=False)
class JoinToken:
    text: str
    path: str
    """Where `manifest` is applied before the join, and deleted after it."""
    manifest: Document
    expires_at: datetime

    @property
    def id(self) -> str:
        """The token's public id."""
        return self.text.partition(".")[0]


def join_token(lifetime: timedelta) -> JoinToken:
    """A Kubernetes bootstrap token, which either distribution accepts."""
    name, secret = _random_word(6), _random_word(16)
    expires_at = (now() + lifetime).replace(microsecond=0)
    data = {
        "token-id": name,
        "token-secret": secret,
        "expiration": f"{expires_at:%Y-%m-%dT%H:%M:%SZ}",
        "usage-bootstrap-authentication": "true",
        "usage-bootstrap-signing": "true",
        "auth-extra-groups": ",".join(
            f"system:bootstrappers:{each}:default-node-token" for each in Distribution
        ),
    }
    return JoinToken(
        text=f"{name}.{secret}",
        path=f"/api/v1/namespaces/kube-system/secrets/bootstrap-token-{name}",
        expires_at=expires_at,
        manifest={
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": f"bootstrap-token-{name}", "namespace": "kube-system"},
            "type": "bootstrap.kubernetes.io/token",
            "data": {key: b64encode(value.encode()).decode() for key, value in data.items()},
        },
    )


def needs_token(boot: NodeBoot) -> bool:
    if boot.distribution == Distribution.K3S:
        return boot.role == NodeRole.WORKER
    return boot.role != NodeRole.FIRST


def join_secret(boot: NodeBoot, pki: ClusterPki, token: str | None, instance: Instance) -> str:
    """A gzipped tar archive in base64. Raises `PENDING` while the machine lacks its address."""
    if needs_token(boot) and not token:
        raise ValueError(f"a {boot.distribution} {boot.role} node needs a join token")
    # A remote node goes by its public address, which is how the API server reaches its kubelet.
    address = instance.public_address if boot.remote else instance.private_address
    if not address:
        raise CloudError(CloudFailure.PENDING, f"the machine {instance.name} has no address yet")
    address = str(IPv4Address(address))
    provider_id = boot.cloud.provider_id(None, instance.zone, instance.name, instance.id)
    kubelet_flags = {"provider-id": provider_id} if provider_id else {}
    distribution = k3s if boot.distribution == Distribution.K3S else kubeadm
    files = distribution.secret_files(boot, pki, token, address, kubelet_flags)
    if boot.restores:
        files[f"{HOME}/receiver.pem"] = receiver_identity(pki)
    return _archive({f"{HOME}/address.env": f"NODE_ADDRESS={address}\n", **files})


def _random_word(length: int) -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(length))


def _archive(files: Files) -> str:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, text in files.items():
            entry, content = tarfile.TarInfo(path.lstrip("/")), text.encode()
            entry.size, entry.mode = len(content), 0o600
            archive.addfile(entry, io.BytesIO(content))
    return b64encode(gzip.compress(packed.getvalue(), mtime=0)).decode()
