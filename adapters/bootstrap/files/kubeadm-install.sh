if ! has containerd; then
  step "installing containerd"
  packages containerd iptables
  mkdir -p /etc/containerd
  cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
registry.config_path = "/etc/containerd/certs.d"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
END
  systemctl restart containerd
fi
if has nvidia-ctk; then
  nvidia-ctk runtime configure --runtime=containerd --set-as-default
  systemctl restart containerd
fi

if [ "$(kubeadm version -o short 2>/dev/null || true)" != "$VERSION" ]; then
  step "downloading Kubernetes $VERSION"
  for program in kubelet kubectl kubeadm; do
    verified "dl.k8s.io/release/$VERSION/bin/linux/$arch/$program" $program
    install "$work/$program" /usr/local/bin/
  done
  cat >/etc/systemd/system/kubelet.service <<'END'
[Unit]
After=containerd.service
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=5
[Install]
WantedBy=multi-user.target
END
  systemctl daemon-reload
fi

# An image with a pod network of its own gets none of the add-ons.
own_network=$(compgen -G '/etc/cni/net.d/*.conf*' || true)
if [ -z "$own_network" ]; then
  step "preparing the pod network"
  if [ ! -e /opt/cni/bin/bridge ]; then
    verified "github.com/containernetworking/plugins/releases/download/v1.8.0/cni-plugins-linux-$arch-v1.8.0.tgz" cni
    mkdir -p /opt/cni/bin
    tar -xzf "$work/cni" -C /opt/cni/bin
  fi
  echo br_netfilter >/etc/modules-load.d/fleetgraph.conf
  modprobe br_netfilter
fi
echo net.ipv4.ip_forward=1 >/etc/sysctl.d/99-fleetgraph.conf
echo 1 >/proc/sys/net/ipv4/ip_forward
swapoff -a
systemctl enable --now containerd
systemctl enable kubelet
