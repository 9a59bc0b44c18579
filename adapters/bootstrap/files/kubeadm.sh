verb=(join)
if [ "$ROLE" = first ]; then verb=(init --skip-token-print); fi
for attempt in 1 2 3; do
  # A reset removes the keys, so each attempt unpacks them.
  receive_secret
  python3 merge.py kubeadm.d/*.json >"$work/kubeadm.yaml"
  if has restore_etcd; then restore_etcd; fi
  step "running kubeadm ${verb[0]}"
  if kubeadm "${verb[@]}" --config "$work/kubeadm.yaml"; then break; fi
  show_log kubelet
  [ $attempt != 3 ]
  kubeadm reset --force >/dev/null
done

if [ -e addons.yaml ] && [ -z "$own_network" ]; then
  step "installing flannel and local-path storage"
  retry 60 kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f addons.yaml
fi
