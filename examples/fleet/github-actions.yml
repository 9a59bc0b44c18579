# Save as .github/workflows/fleet.yml. The repository variable FLEETGRAPH_URL names the server, and
# FLEETGRAPH_PACKAGE what pipx installs the command from: the git URL of the server's version.
name: Fleet

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

env:
  FLEETGRAPH_URL: ${{ vars.FLEETGRAPH_URL }}
  FLEETGRAPH_PACKAGE: ${{ vars.FLEETGRAPH_PACKAGE }}

jobs:
  pull-request:
    # Pull requests from forks get no ID token.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$FLEETGRAPH_PACKAGE"
      - run: ci/github-sign-in.sh ci/pull-request.sh

  merge:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    # Two applies of one set must not overlap: the older would prune what the newer adds.
    concurrency: fleet
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$FLEETGRAPH_PACKAGE"
      - run: ci/github-sign-in.sh ci/merge.sh
