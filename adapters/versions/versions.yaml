# The Kubernetes versions that the server knows. FLEETGRAPH_VERSIONS names a file to use instead.
# docs/guides/versions.md explains the fields, and docs/reference/verification.md their sources.
versions:
- series: "1.25"
  endOfLife: "2023-10-28"
  removedApis:
  - {apiVersion: batch/v1beta1, replacement: batch/v1}
  - {apiVersion: discovery.k8s.io/v1beta1, replacement: discovery.k8s.io/v1}
  - {apiVersion: events.k8s.io/v1beta1, replacement: events.k8s.io/v1}
  - {apiVersion: autoscaling/v2beta1, replacement: autoscaling/v2}
  - {apiVersion: policy/v1beta1, kinds: [PodDisruptionBudget], replacement: policy/v1}
  - {apiVersion: policy/v1beta1, kinds: [PodSecurityPolicy]}
  - {apiVersion: node.k8s.io/v1beta1, replacement: node.k8s.io/v1}
- series: "1.26"
  endOfLife: "2024-02-28"
  removedApis:
  - {apiVersion: flowcontrol.apiserver.k8s.io/v1beta1, replacement: flowcontrol.apiserver.k8s.io/v1beta2}
  - {apiVersion: autoscaling/v2beta2, replacement: autoscaling/v2}
- series: "1.27"
  endOfLife: "2024-07-16"
  removedApis:
  - {apiVersion: storage.k8s.io/v1beta1, kinds: [CSIStorageCapacity], replacement: storage.k8s.io/v1}
- series: "1.28"
  endOfLife: "2024-10-22"
- series: "1.29"
  endOfLife: "2025-02-28"
  removedApis:
  - {apiVersion: flowcontrol.apiserver.k8s.io/v1beta2, replacement: flowcontrol.apiserver.k8s.io/v1}
- series: "1.30"
  endOfLife: "2025-07-15"
- series: "1.31"
  endOfLife: "2025-11-11"
- series: "1.32"
  endOfLife: "2026-02-28"
  removedApis:
  - {apiVersion: flowcontrol.apiserver.k8s.io/v1beta3, replacement: flowcontrol.apiserver.k8s.io/v1}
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
  notes:
  - 1.34 moves to etcd 3.6. etcd asks that its members first run 3.5.26 or later.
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
  removedApis:
  - {apiVersion: storage.k8s.io/v1alpha1, kinds: [VolumeAttributesClass], replacement: storage.k8s.io/v1}
  notes:
  - From 1.35, a kubelet does not start on cgroup v1. Check the image of every node.
  - From 1.35, exec, attach and port-forward need the verb create in RBAC, and not only get.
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
  notes:
  - 1.36 no longer mounts gitRepo volumes.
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
  removedApis:
  - {apiVersion: networking.k8s.io/v1beta1, kinds: [IPAddress, ServiceCIDR], replacement: networking.k8s.io/v1}
  - {apiVersion: storage.k8s.io/v1beta1, kinds: [VolumeAttributesClass], replacement: storage.k8s.io/v1}
  - {apiVersion: certificates.k8s.io/v1alpha1, kinds: [ClusterTrustBundle], replacement: certificates.k8s.io/v1}
  - {apiVersion: scheduling.k8s.io/v1alpha2, replacement: scheduling.k8s.io/v1alpha3}
  notes:
  - 1.37 moves to etcd 3.7. etcd asks that its members first run 3.6.11 or later.
  - 1.37 changes how volumes are labelled on nodes with SELinux, which can break shared ones.
  - 1.37 is announced as the last series that works with containerd 1.x.
