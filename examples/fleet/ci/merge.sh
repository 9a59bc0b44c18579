#!/usr/bin/env bash
# Makes the fleet match the manifests. It needs FLEETGRAPH_URL, and a member's FLEETGRAPH_TOKEN.
# If it is interrupted, run it again.
set -euo pipefail
cd "$(dirname "$0")/.."

fleetgraph apply -R -f manifests --set fleet --prune --wait
