receive_secret
if has restore_etcd; then restore_etcd; fi

step "starting k3s"
mode=server unit=k3s
if [ "$ROLE" = worker ]; then mode=agent unit=k3s-agent; fi
INSTALL_K3S_VERSION=$VERSION INSTALL_K3S_SKIP_DOWNLOAD=true INSTALL_K3S_SKIP_START=true \
  sh $installer $mode
# A blocking start never returns on a node that cannot join.
systemctl start --no-block $unit
retry 60 systemctl is-active --quiet $unit >/dev/null || { show_log $unit; false; }
