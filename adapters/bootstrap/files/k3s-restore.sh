# It takes the server's token from its configuration, and ends once it has reset etcd.
restore_etcd() {
  receive_snapshot
  step "restoring etcd"
  k3s server --cluster-reset --cluster-reset-restore-path=$snapshot --etcd-s3=false \
    >"$work/reset" 2>&1 || { tail -n 15 "$work/reset" | masked; false; }
}
