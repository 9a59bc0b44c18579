#!/bin/bash
# The start of boot.sh. The tools, and the cloud's, GPU's and distribution's parts follow it.
# cloud-init copies all output to the console, so nothing here may print a secret.
# shellcheck disable=SC1091
set -Eeuo pipefail
cd /etc/fleetgraph
. ./node.env
if [ -e boot.env ]; then . ./boot.env; fi

finish() {
  local status=$?
  rm -rf "$work" kubeadm.d/10-join.json receiver.pem ${snapshot:+"$snapshot"}
  if [ $status = 0 ]; then say "boot finished"; else say "FAILED while ${doing:-starting}"; fi
}
trap finish EXIT

ask() { curl -fsS -m 10 --noproxy '*' "$@"; }

unpack_secret() { fetch_secret 2>"$work/why" | base64 -d | tar -xzmC / 2>/dev/null; }

receive_secret() {
  step "waiting for the join secret"
  retry 720 unpack_secret || { cat "$work/why"; false; }
  step "setting up the network"
  has nft || packages nftables
  bash network.sh
  install -D network.sh /var/lib/cloud/scripts/per-boot/fleetgraph-network
}

masked() { sed -E 's/[0-9a-f]{64}|\b[a-z0-9]{6}\.[a-z0-9]{16}\b/[hidden]/g' | cut -c-300; }

show_log() { journalctl -u "$1" -n 15 -o cat --no-pager 2>&1 | masked || true; }
