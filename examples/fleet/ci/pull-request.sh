#!/usr/bin/env bash
# Shows what merging would change. It needs FLEETGRAPH_URL, and a viewer's FLEETGRAPH_TOKEN.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
fleetgraph diff -R -f manifests --set fleet --prune --read-only || status=$?
# 4 means that there are differences, which is what a pull request is for.
exit $((status == 4 ? 0 : status))
