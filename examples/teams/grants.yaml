# Developers change dev, read prod, and own the namespace shop there. On-call gets prod for two hours.
kind: Grant
metadata: {name: shop-in-dev}
spec:
  subjects: [shop-team]
  role: member
  clusterSelector: env=dev
---
kind: Grant
metadata: {name: shop-reads-prod}
spec:
  subjects: [shop-team]
  role: viewer
  clusterSelector: env=prod
---
kind: Grant
metadata: {name: shop-in-prod}
spec:
  subjects: [shop-team]
  role: member
  clusterSelector: env=prod
  namespaces: [shop]
---
# `fleetgraph grant renew on-call` starts another two hours.
kind: Grant
metadata: {name: on-call}
spec:
  subjects: [on-call]
  role: member
  clusterSelector: env=prod
  ttlSeconds: 7200
