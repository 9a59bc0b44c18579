kind: HelmRelease
clusterName: dev
metadata: {name: cache, namespace: shop}
spec:
  chartRepoURL: builtin://charts
  chartName: redis
  valuesFiles: [values/cache.yaml]
---
kind: HelmRelease
clusterName: prod
metadata: {name: cache, namespace: shop}
spec:
  chartRepoURL: builtin://charts
  chartName: redis
  valuesFiles: [values/cache.yaml]
  correctDrift: true
