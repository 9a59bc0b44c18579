#!/bin/bash
# Renews a kubeadm control plane's certificates on the machine itself.
set -eu
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
kubeadm certs renew all
cd /etc/kubernetes/manifests
# kubelet restarts a static pod whose manifest has changed, and ignores files that start with a dot.
for component in etcd kube-apiserver kube-controller-manager kube-scheduler; do
  cp -p $component.yaml .renewed
  sed -e '/^    fleetgraph.io\/renewed:/d' \
    -e "s/^  labels:\$/&\n    fleetgraph.io\/renewed: \"$(date +%s)\"/" $component.yaml >.renewed
  mv .renewed $component.yaml
  sleep 15
done
