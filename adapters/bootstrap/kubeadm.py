"""The files that configure a kubeadm node.

Each file in `kubeadm.d` holds parts of kubeadm's documents by kind. The machine merges them in the
order of their names, so an image can add its own.
"""

import json
from hashlib import sha256

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from adapters.bootstrap.node_boot import Mirrors, NodeBoot, NodeRole
from adapters.bootstrap.package_files import HOME, Files, as_json, packaged
from entities.base import Document
from entities.built_clusters.pki import ClusterPki
from entities.versions.table import KUBEADM_API_VERSION

_PKI = "/etc/kubernetes/pki"
_VERSION = {"apiVersion": KUBEADM_API_VERSION}


def public_files(boot: NodeBoot) -> Files:
    labels = {"node-labels": ",".join(boot.first_labels)} if boot.first_labels else {}
    node: Document = {
        **_VERSION,
        "nodeRegistration": {
            "name": boot.node_name,
            "taints": [taint.document() for taint in boot.first_taints],
            "kubeletExtraArgs": _arguments(labels),
        },
        # A load balancer takes minutes to mark a new target healthy.
        "timeouts": {"kubernetesAPICall": "5m"},
    }
    documents = {_node_kind(boot): node}
    files = {f"{HOME}/merge.py": packaged("merge.py"), **mirror_files(boot.registry_mirrors)}
    if boot.role == NodeRole.FIRST:
        # kubeadm insists on making a token, which nobody will use.
        node["bootstrapTokens"] = [{"ttl": "1s"}]
        documents |= _cluster_documents(boot)
    if boot.restores:
        node["nodeRegistration"]["ignorePreflightErrors"] = ["DirAvailable--var-lib-etcd"]
    elif boot.role == NodeRole.FIRST:
        addons = f"{packaged('flannel.yaml')}---\n{packaged('local-path.yaml')}"
        files[f"{HOME}/addons.yaml"] = addons.replace("POD_CIDR", boot.pod_cidr)
    return files | {f"{HOME}/kubeadm.d/00-node.json": as_json(documents)}


def secret_files(
    boot: NodeBoot, pki: ClusterPki, token: str | None, address: str, kubelet_flags: dict[str, str]
) -> Files:
    arguments = _arguments({"node-ip": address, **kubelet_flags})
    node: Document = {"nodeRegistration": {"kubeletExtraArgs": arguments}}
    api_server = {"localAPIEndpoint": {"advertiseAddress": address}}
    if boot.role == NodeRole.FIRST:
        node |= api_server
    else:
        node["discovery"] = {
            "bootstrapToken": {
                "apiServerEndpoint": boot.api_address,
                "token": token,
                "caCertHashes": [public_key_pin(pki.server_ca.certificate)],
            }
        }
    if boot.role == NodeRole.CONTROL_PLANE:
        node["controlPlane"] = api_server
    files = {f"{HOME}/kubeadm.d/10-join.json": as_json({_node_kind(boot): node})}
    return files if boot.role == NodeRole.WORKER else files | _keys(pki)


def _node_kind(boot: NodeBoot) -> str:
    return "InitConfiguration" if boot.role == NodeRole.FIRST else "JoinConfiguration"


def _arguments(flags: dict[str, str]) -> list[Document]:
    return [{"name": name, "value": value} for name, value in flags.items()]


def _cluster_documents(boot: NodeBoot) -> Document:
    return {
        "ClusterConfiguration": {
            **_VERSION,
            "kubernetesVersion": boot.release,
            "controlPlaneEndpoint": boot.api_address,
            "encryptionAlgorithm": "ECDSA-P256",
            "networking": {
                "podSubnet": boot.pod_cidr,
                "serviceSubnet": boot.service_cidr,
                "dnsDomain": boot.dns_domain,
            },
        },
        # Empty, for an image to add to.
        "KubeletConfiguration": {"apiVersion": "kubelet.config.k8s.io/v1beta1"},
        "KubeProxyConfiguration": {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1"},
    }


def mirror_files(mirrors: Mirrors) -> Files:
    return {
        f"/etc/containerd/certs.d/{'_default' if host == '*' else host}/hosts.toml": "".join(
            f'[host.{json.dumps(url)}]\ncapabilities = ["pull", "resolve"]\n'
            for url in dict.fromkeys(urls)
        )
        for host, urls in mirrors.items()
        if urls
    }


def public_key_pin(certificate: str) -> str:
    key = x509.load_pem_x509_certificate(certificate.encode()).public_key()
    encoded = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return f"sha256:{sha256(encoded).hexdigest()}"


def _keys(pki: ClusterPki) -> Files:
    authorities = {
        "ca": pki.server_ca,
        "front-proxy-ca": pki.front_proxy_ca,
        "etcd/ca": pki.etcd_ca,
    }
    files = {
        f"{_PKI}/sa.key": pki.service_account_key,
        f"{_PKI}/sa.pub": pki.service_account_public_key,
    }
    for name, pair in authorities.items():
        files |= {f"{_PKI}/{name}.crt": pair.certificate, f"{_PKI}/{name}.key": pair.key}
    return files
