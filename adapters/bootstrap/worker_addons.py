"""What a cluster that kubeadm did not found needs, so that kubeadm can join workers to it."""

from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Network
from typing import Any

import yaml

from adapters.bootstrap.package_files import as_json, packaged
from entities.base import Document
from entities.versions.table import KUBEADM_API_VERSION
from entities.versions.version import parsed

_ACCOUNT_FILES = "/var/run/secrets/kubernetes.io/serviceaccount"
_COREFILE = """\
.:53 {{
    errors
    health
    ready
    kubernetes {domain} in-addr.arpa ip6.arpa {{
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 5
    }}
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
    loadbalance
}}
import /etc/coredns-custom/*.server
"""


@dataclass(frozen=True)
class WorkerAddons:
    """Each method gives manifests in the order in which to apply them."""

    release: str
    endpoint: str
    """The API server's URL, as workers reach it."""
    server_ca: str
    pod_cidr: str
    service_cidr: str
    dns_domain: str
    proxy_image: str
    dns_image: str

    @property
    def dns_address(self) -> str:
        return str(IPv4Network(self.service_cidr)[10])

    def admission(self) -> list[Document]:
        """Discovery, the settings of kubeadm and the kubelet, and approval of its certificates."""
        authority = {"certificate-authority-data": b64encode(self.server_ca.encode()).decode()}
        public = {"clusters": [{"name": "", "cluster": {"server": self.endpoint, **authority}}]}
        return _manifests(
            "admit-workers.yaml",
            PUBLIC_KUBECONFIG=as_json({"apiVersion": "v1", "kind": "Config", **public}),
            KUBEADM_CONFIG=as_json(self._kubeadm_config()),
            KUBELET_CONFIG=as_json(self._kubelet_config()),
        )

    def proxy(self) -> list[Document]:
        config: Document = {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": "/var/lib/kube-proxy/kubeconfig.conf"},
            "clusterCIDR": self.pod_cidr,
            # A worker may be a container, which cannot resize the kernel's connection table.
            "conntrack": {"maxPerCore": 0},
        }
        if parsed(self.release).minor >= 37:
            # Its default is about to change. Older ones are left alone, or they would restart.
            config["mode"] = "iptables"
        cluster = {"server": self.endpoint, "certificate-authority": f"{_ACCOUNT_FILES}/ca.crt"}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "own", "cluster": cluster}],
            "users": [{"name": "own", "user": {"tokenFile": f"{_ACCOUNT_FILES}/token"}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "current-context": "own",
        }
        return _manifests(
            "kube-proxy.yaml",
            PROXY_CONFIG=as_json(config),
            PROXY_KUBECONFIG=as_json(kubeconfig),
            PROXY_IMAGE=self.proxy_image,
            ENDPOINT=self.endpoint,
        )

    def dns(self) -> list[Document]:
        return _manifests(
            "coredns.yaml",
            COREFILE=_COREFILE.format(domain=self.dns_domain),
            DNS_ADDRESS=self.dns_address,
            DNS_IMAGE=self.dns_image,
        )

    def pod_network(self) -> list[Document]:
        return list(yaml.safe_load_all(packaged("flannel.yaml").replace("POD_CIDR", self.pod_cidr)))

    def _kubeadm_config(self) -> Document:
        return {
            "apiVersion": KUBEADM_API_VERSION,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": self.release,
            "controlPlaneEndpoint": self.endpoint.removeprefix("https://"),
            "networking": {
                "podSubnet": self.pod_cidr,
                "serviceSubnet": self.service_cidr,
                "dnsDomain": self.dns_domain,
            },
        }

    def _kubelet_config(self) -> Document:
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {
                "anonymous": {"enabled": False},
                "webhook": {"enabled": True},
                "x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"},
            },
            "authorization": {"mode": "Webhook"},
            "cgroupDriver": "systemd",
            "clusterDNS": [self.dns_address],
            "clusterDomain": self.dns_domain,
            # Somebody's own machine may have its swap back after a reboot.
            "failSwapOn": False,
            "rotateCertificates": True,
        }


def _manifests(name: str, **values: str) -> list[Document]:
    """Values go in after parsing, so they stay text."""

    def filled(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: filled(each) for key, each in node.items()}
        if isinstance(node, list):
            return [filled(each) for each in node]
        return values[node[1:]] if isinstance(node, str) and node.startswith("$") else node

    return [filled(each) for each in _parsed(name)]


@cache
def _parsed(name: str) -> list[Document]:
    return list(yaml.safe_load_all(packaged(name)))
