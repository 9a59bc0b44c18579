#!/usr/bin/env bash
# What preview.sh does, with curl 7.71 or newer and jq in place of the fleetgraph command.
# Kill it at any point and run it again. If nobody does, the cluster expires in two hours.
#
#   preview-curl.sh [up | test | down]     all three by default
#
#   PREVIEW_NAME    the cluster's name: the same for every run of one change
#   PREVIEW_HOST    the cluster that hosts it; without one, the server's machine (operators only)
#   FLEETGRAPH_URL, FLEETGRAPH_TOKEN, and if needed FLEETGRAPH_ACCOUNT and FLEETGRAPH_CA_FILE
#
# shellcheck disable=SC2016 # The $names in single quotes are GraphQL's and jq's.
set -euo pipefail

name=${PREVIEW_NAME:?Set it to a name such as preview-42}
host=${PREVIEW_HOST:-}
timeout=${PREVIEW_TIMEOUT_SECONDS:-600}
: "${FLEETGRAPH_URL:?}" "${FLEETGRAPH_TOKEN:?}"

# The script deletes this cluster, so it must never be given a real one's name.
if [[ $name != preview-* ]]; then
  echo "PREVIEW_NAME must start with preview-." >&2
  exit 2
fi

# send QUERY VARIABLES: leaves the answer in $answer. Every retry carries the same key, so a
# mutation whose answer was lost is not run twice. Headers go by file, where `ps` cannot see them.
send() {
  local key attempt
  key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  jq -n --arg query "$1" --argjson variables "$2" '{$query, $variables}' >"$scratch/request"
  for attempt in 1 2 3 4 5; do
    : >"$answer"
    curl --silent --show-error --max-time 90 --retry 5 --retry-all-errors \
      ${FLEETGRAPH_CA_FILE:+--cacert "$FLEETGRAPH_CA_FILE"} \
      --header @<(
        echo "Authorization: Bearer $FLEETGRAPH_TOKEN"
        echo "X-Account: ${FLEETGRAPH_ACCOUNT:-}"
      ) \
      --header "Idempotency-Key: $key" --header 'Content-Type: application/json' \
      --data-binary "@$scratch/request" --output "$answer" "${FLEETGRAPH_URL%/}/graphql"
    if [[ $(jq 'has("data") or .errors[0].extensions.code != null' "$answer" 2>&1) != true ]]; then
      echo "Error: FLEETGRAPH_URL did not answer as fleetgraph does. Check it, and any proxy." >&2
      exit 1
    fi
    if [[ $(jq '.errors[0].extensions.retryable' "$answer") != true ]]; then break; fi
    sleep "$attempt"
  done
}

# GraphQL reports errors in the body, mostly with the status 200.
call() {
  send "$@"
  jq '.errors // empty | map("Error: \(.message)\n") | add | halt_error(1)' "$answer"
}

WAIT='query ($kind: RecordKind!, $name: String!, $cluster: String, $for: WaitCondition, $seconds: Int) {
  wait: infra_wait(kind: $kind, name: $name, clusterName: $cluster, for: $for, timeoutSeconds: $seconds) {
    outcome message
  }
}'

# wait_variables KIND NAME CONDITION SECONDS
wait_variables() {
  jq -n --arg kind "$1" --arg name "$2" --arg for "$3" --argjson seconds "$4" \
    --arg cluster "$name" '{$kind, $name, $cluster, $for, $seconds}'
}

# wait_for KIND NAME CONDITION: in polls that are short enough for any proxy.
wait_for() {
  local deadline=$((SECONDS + timeout))
  while true; do
    call "$WAIT" "$(wait_variables "$1" "$2" "$3" 20)"
    jq -r .data.wait.message "$answer"
    case $(jq -r .data.wait.outcome "$answer") in
      REACHED) return 0 ;;
      FAILED) return 1 ;;
    esac
    if ((SECONDS >= deadline)); then return 3; fi
  done
}

records() {
  jq -n --arg name "$name" --arg host "$host" '{records: [
    {
      kind: "Cluster",
      metadata: {$name, labels: {purpose: "preview"}},
      expiresAt: (now + 2 * 3600 | todate),
      spec: {cloudProvider: "hosted", hosted: (if $host == "" then {} else {hostCluster: $host} end)}
    },
    {
      kind: "HelmRelease",
      clusterName: $name,
      metadata: {name: "cache", namespace: "preview"},
      spec: {chartRepoURL: "builtin://charts", chartName: "redis", values: {storage: {size: "1Gi"}}}
    }
  ]}'
}

named() {
  jq -n --arg name "$name" '{$name}'
}

up() {
  # An earlier run's cluster is reused, unless it has failed or is on its way out.
  send "$WAIT" "$(wait_variables Cluster "$name" READY 0)"
  if [[ $(jq -r .data.wait.outcome "$answer") == FAILED ]]; then down; fi
  call 'mutation ($records: [Map!]) {
    infra_apply(records: $records, set: "previews") { records { kind name outcome } }
  }' "$(records)"
  jq -r '.data.infra_apply.records[] | "\(.kind) \(.name) \(.outcome)"' "$answer"
  wait_for Cluster "$name" READY
  wait_for HelmRelease cache READY
}

run_tests() {
  call 'query ($name: String!) { infra_getCluster(name: $name) { adminKubeconfig { value } } }' \
    "$(named)"
  jq -j '.data.infra_getCluster.adminKubeconfig.value
    // ("The cluster is not up, or this token may not have its kubeconfig.\n" | halt_error(1))
    | @base64d' "$answer" >"$scratch/kubeconfig"
  export KUBECONFIG=$scratch/kubeconfig
  # Put your own tests here.
  kubectl --namespace preview get statefulset/cache service/cache
  echo "The tests passed."
}

down() {
  call 'mutation ($name: String!) { infra_deleteCluster(name: $name, cascade: true) }' "$(named)"
  wait_for Cluster "$name" DELETED
}

scratch=$(mktemp -d)
answer=$scratch/answer
trap 'rm -rf "$scratch"' EXIT

case ${1:-all} in
  up) up ;;
  test) run_tests ;;
  down) down ;;
  all)
    trap 'rm -f "$scratch/kubeconfig"; down; rm -rf "$scratch"' EXIT
    up
    run_tests
    ;;
  *)
    echo "Usage: $0 [up | test | down]" >&2
    exit 2
    ;;
esac
