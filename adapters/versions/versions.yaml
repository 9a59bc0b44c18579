# The Kubernetes versions that the server knows. FLEETGRAPH_VERSIONS names a file to use instead.
# docs/guides/versions.md explains the fields, and docs/reference/verification.md their sources.
versions:
- series: "1.33"
  endOfLife: "2026-06-28"
  components:
    release: "1.33.4"
    k3s: v1.33.7+k3s3
    processRelease: "1.33.4"
    etcd: 3.5.24-0
    coredns: v1.12.0
    pause: "3.10"
    kubeadmApiVersion: kubeadm.k8s.io/v1beta4
    kubeadmGates: [ControlPlaneKubeletLocalMode]
- series: "1.34"
  endOfLife: "2026-10-27"
  components:
    release: "1.34.3"
    k3s: v1.34.3+k3s1
    processRelease: "1.34.3"
    etcd: 3.6.5-0
    coredns: v1.12.1
    pause: "3.10.1"
    kubeadmApiVersion: kubeadm.k8s.io/v1beta4
    kubeadmGates: [ControlPlaneKubeletLocalMode]
    etcdFirst: quay.io/coreos/etcd:v3.5.26
    k3sFirst: v1.33.7+k3s3
- series: "1.35"
  endOfLife: "2027-02-28"
  components:
    release: "1.35.9"
    k3s: v1.35.9+k3s1
    etcd: 3.6.6-0
    coredns: v1.13.1
    pause: "3.10.1"
    kubeadmApiVersion: kubeadm.k8s.io/v1beta4
    kubeadmGates: [ControlPlaneKubeletLocalMode]
- series: "1.36"
  endOfLife: "2027-06-28"
  isDefault: true
  components:
    release: "1.36.5"
    k3s: v1.36.5+k3s1
    etcd: 3.6.8-0
    coredns: v1.14.2
    pause: "3.10.2"
    kubeadmApiVersion: kubeadm.k8s.io/v1beta4
- series: "1.37"
  endOfLife: "2027-10-28"
  components:
    release: "1.37.4"
    k3s: v1.37.2+k3s1
    etcd: 3.7.0-0
    coredns: v1.14.6
    pause: "3.10.2"
    kubeadmApiVersion: kubeadm.k8s.io/v1beta4
    etcdFirst: registry.k8s.io/etcd:3.6.16-0
    k3sFirst: v1.36.2+k3s1
