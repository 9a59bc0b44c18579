# With the tool of the etcd that is to run. Up to 3.5 that may be etcdctl alone.
restore_etcd() {
  receive_snapshot
  step "restoring etcd"
  retry 12 kubeadm init phase preflight --config "$work/kubeadm.yaml"
  . ./address.env
  local image tool peer=https://$NODE_ADDRESS:2380 root=/run/fleetgraph-etcd
  image=$(kubeadm config images list --config "$work/kubeadm.yaml" | grep /etcd:)
  mkdir -p $root
  ctr -n k8s.io images mount "$image" $root
  tool=$root/usr/local/bin/etcdutl
  [ -e $tool ] || tool=${tool%utl}ctl
  rm -rf /var/lib/etcd
  $tool snapshot restore $snapshot --data-dir /var/lib/etcd --name "$NODE_NAME" \
    --initial-cluster "$NODE_NAME=$peer" --initial-advertise-peer-urls "$peer"
  ctr -n k8s.io images unmount --rm $root
}
