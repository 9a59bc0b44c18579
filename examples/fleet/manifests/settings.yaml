# One record for every cluster with an env, and dev gets each change first.
kind: FleetRelease
metadata: {name: settings, namespace: shop}
spec:
  clusterSelector: env
  stages:
    - {name: dev, clusterSelector: env=dev}
    - {name: prod, clusterSelector: env=prod}
  manifests: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data: {currency: EUR}
