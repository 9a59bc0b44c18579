# Attach both once with `fleetgraph cluster attach`. Their credentials stay out of the repository.
kind: BYOKCluster
metadata:
  name: dev
  labels: {env: dev}
---
kind: BYOKCluster
metadata:
  name: prod
  labels: {env: prod}
deletionProtection: true
