# For the server's FLEETGRAPH_OIDC_ISSUERS. A pull request can edit the workflow, so it is these
# rules that keep its job from changing anything.
issuers:
  - url: https://token.actions.githubusercontent.com
    audiences: https://fleet.example.com
    rules:
      - claims: {repository: acme/fleet, event_name: pull_request}
        accounts: default
        role: viewer
      - claims: {repository: acme/fleet, event_name: push, ref: refs/heads/main}
        accounts: default
        role: member
