#!/usr/bin/env bash
# A preview cluster for one change: create it, install a chart, test, and tear it down.
# Kill it at any point and run it again. If nobody does, the cluster expires in two hours.
#
#   preview.sh [up | test | down]     all three by default
#
#   PREVIEW_NAME    the cluster's name: the same for every run of one change
#   PREVIEW_HOST    the cluster that hosts it; without one, the server's machine (operators only)
#   FLEETGRAPH_URL, FLEETGRAPH_TOKEN  or a saved `fleetgraph login`
set -euo pipefail

name=${PREVIEW_NAME:?Set it to a name such as preview-42}
host=${PREVIEW_HOST:-}
timeout=${PREVIEW_TIMEOUT_SECONDS:-600}

# The script deletes this cluster, so it must never be given a real one's name.
if [[ $name != preview-* ]]; then
  echo "PREVIEW_NAME must start with preview-." >&2
  exit 2
fi
# Both end up in YAML.
if [[ ! $name$host =~ ^[a-z0-9-]+$ ]]; then
  echo "PREVIEW_NAME and PREVIEW_HOST take lowercase letters, digits and hyphens." >&2
  exit 2
fi

manifests() {
  local end=$(($(date +%s) + 2 * 3600)) format=+%Y-%m-%dT%H:%M:%SZ
  cat <<EOF
kind: Cluster
metadata:
  name: "$name"
  labels: {purpose: preview}
expiresAt: "$(date -u -d "@$end" $format 2>/dev/null || date -u -r "$end" $format)"
spec:
  cloudProvider: hosted
  hosted: {${host:+hostCluster: \"$host\"}}
---
kind: HelmRelease
clusterName: "$name"
metadata: {name: cache, namespace: preview}
spec:
  chartRepoURL: builtin://charts
  chartName: redis
  values: {storage: {size: 1Gi}}
EOF
}

up() {
  # An earlier run's cluster is reused, unless it has failed or is on its way out (exit code 1).
  local standing=0
  fleetgraph wait "cluster/$name" --timeout 0 >/dev/null 2>&1 || standing=$?
  if ((standing == 1)); then down; fi
  manifests | fleetgraph apply -f - --set previews --wait --timeout "$timeout"
}

run_tests() {
  fleetgraph kubeconfig "$name" -o "$scratch/kubeconfig"
  export KUBECONFIG=$scratch/kubeconfig
  # Put your own tests here.
  kubectl --namespace preview get statefulset/cache service/cache
  echo "The tests passed."
}

down() {
  fleetgraph delete "cluster/$name" --cascade --wait --timeout "$timeout"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

case ${1:-all} in
  up) up ;;
  test) run_tests ;;
  down) down ;;
  all)
    trap 'rm -rf "$scratch"; down' EXIT
    up
    run_tests
    ;;
  *)
    echo "Usage: $0 [up | test | down]" >&2
    exit 2
    ;;
esac
