#!/usr/bin/env bash
# Runs a command with this GitHub job's ID token as FLEETGRAPH_TOKEN.
set -euo pipefail

FLEETGRAPH_TOKEN=$(curl --fail --silent --show-error --retry 3 \
  --header @<(echo "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN") \
  --get --data-urlencode "audience=$FLEETGRAPH_URL" "$ACTIONS_ID_TOKEN_REQUEST_URL" |
  jq -er .value)
echo "::add-mask::$FLEETGRAPH_TOKEN"
export FLEETGRAPH_TOKEN
exec "$@"
