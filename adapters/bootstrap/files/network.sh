#!/bin/bash
# Runs at every boot.
# shellcheck disable=SC1090
set -euo pipefail
for file in /etc/fleetgraph/{node,address,boot}.env; do
  if [ -e "$file" ]; then . "$file"; fi
done

# Pods must not read the join secret or the machine's credentials. GCP's DNS has the same address.
IFS=: read -r host _ <<<"${METADATA_URL#*//}"
nft -f - <<END
table ip fleetgraph
delete table ip fleetgraph
add table ip fleetgraph
add chain ip fleetgraph pods { type filter hook prerouting priority -300; }
add rule ip fleetgraph pods ip daddr $host tcp dport != 53 drop
END

if [ -n "$REMOTE" ]; then
  # kubelet accepts only an address that the machine has, and the cloud translates the public one.
  [ -n "$(ip -o address show to "$NODE_ADDRESS")" ] || ip address add "$NODE_ADDRESS/32" dev lo
  # The API servers advertise private addresses. These rules come before kube-proxy's, and send
  # what is meant for them to the endpoint.
  api=$(getent ahostsv4 "$ENDPOINT" | awk 'NR == 1 { print $1 }'):6443
  for hook in prerouting output; do
    nft "add chain ip fleetgraph api-$hook { type nat hook $hook priority -110; }"
    nft "add rule ip fleetgraph api-$hook ip daddr $API_SERVICE tcp dport 443 dnat to $api"
  done
  nft "add rule ip fleetgraph api-output ip daddr { 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 }" \
    "ip daddr != { $POD_CIDR, $SERVICE_CIDR } tcp dport 6443 dnat to $api"
fi
