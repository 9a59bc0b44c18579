if [[ "$(k3s --version 2>/dev/null || true)" != *" $VERSION "* ]]; then
  step "downloading k3s $VERSION"
  release=github.com/k3s-io/k3s/releases/download/${VERSION/+/%2B}
  program=k3s-$arch
  verified "$release/${program%-amd64}" k3s "$release/sha256sum-$arch.txt"
  install "$work/k3s" /usr/local/bin/k3s
fi
installer=/usr/local/bin/k3s-install.sh
if [ ! -e $installer ]; then
  step "downloading the k3s installer"
  download "raw.githubusercontent.com/k3s-io/k3s/${VERSION/+/%2B}/install.sh" installer
  install "$work/installer" $installer
fi
# k3s turns it on only at its start, and Google's images turn it off whenever sysctls are reloaded.
echo net.ipv4.ip_forward=1 >/etc/sysctl.d/99-fleetgraph.conf
