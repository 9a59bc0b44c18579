# Save as .github/workflows/preview.yml, and preview-curl.sh as ci/preview-curl.sh.
# The repository variables FLEETGRAPH_URL and PREVIEW_HOST name the server and the hosting cluster.
name: Preview

on: pull_request

permissions:
  contents: read
  id-token: write

# Runs of one pull request share a cluster, so they take turns.
concurrency:
  group: preview-${{ github.event.pull_request.number }}

jobs:
  preview:
    # Pull requests from forks get no ID token.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      FLEETGRAPH_URL: ${{ vars.FLEETGRAPH_URL }}
      PREVIEW_HOST: ${{ vars.PREVIEW_HOST }}
      PREVIEW_NAME: preview-${{ github.repository_id }}-${{ github.event.pull_request.number }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # An ID token lasts only minutes, so each step signs in anew.
      - name: Prepare signing in
        run: |
          cat >"$RUNNER_TEMP/signed-in" <<'EOF'
          #!/usr/bin/env bash
          set -euo pipefail
          FLEETGRAPH_TOKEN=$(curl --fail --silent --show-error --retry 3 \
            --header @<(echo "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN") \
            --get --data-urlencode "audience=$FLEETGRAPH_URL" "$ACTIONS_ID_TOKEN_REQUEST_URL" |
            jq -er .value)
          echo "::add-mask::$FLEETGRAPH_TOKEN"
          export FLEETGRAPH_TOKEN
          exec "$@"
          EOF
          chmod +x "$RUNNER_TEMP/signed-in"
      - name: Create the cluster and install the chart
        run: '"$RUNNER_TEMP/signed-in" ci/preview-curl.sh up'
      - name: Test
        run: '"$RUNNER_TEMP/signed-in" ci/preview-curl.sh test'
      - name: Tear down
        if: always()
        run: '"$RUNNER_TEMP/signed-in" ci/preview-curl.sh down'
