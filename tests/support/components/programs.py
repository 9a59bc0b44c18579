"""The Kubernetes programs that the tests run. `adapters.toolchain.locate` installs them."""

from dataclasses import replace

from adapters.toolchain import Program

KUBERNETES_VERSION = "1.34.3"
EARLIER_VERSION = "1.33.4"
"""What upgrades start from."""

ETCD = Program(executable="etcd", package="etcd", version="3.4.16")
KUBECTL = Program(executable="kubectl", package="kubernetes-client", version=KUBERNETES_VERSION)


def _server(executable):
    return Program(executable=executable, package="kubernetes-server", version=KUBERNETES_VERSION)


KUBE_APISERVER = _server("kube-apiserver")
KUBE_CONTROLLER_MANAGER = _server("kube-controller-manager")
KUBE_SCHEDULER = _server("kube-scheduler")
KUBE_PROXY = _server("kube-proxy")
KUBEADM = _server("kubeadm")
KUBELET = _server("kubelet")


def at_version(program, version):
    return replace(program, version=version)
