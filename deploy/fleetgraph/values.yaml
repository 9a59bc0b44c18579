# docs/operating/deployment.md walks through an install.

# Required, with its tag or digest. None is published: build the repository's Dockerfile.
image: ""
# Empty is Kubernetes' default for the tag.
imagePullPolicy: ""
# Names of Secrets.
imagePullSecrets: []

# Existing Secrets in the release's namespace. The chart takes no secret as a value.
secrets:
  mongoUrl: {name: fleetgraph, key: mongo-url}
  bootstrapToken: {name: fleetgraph, key: bootstrap-token}
  keyRing: {name: fleetgraph-keys, key: key-ring.json}

# Where browsers and agents reach the API. Empty is https://HOST of an Ingress that has a certificate.
publicUrl: ""

# Further variables for every pod: those of docs/reference/configuration.md, and e.g. HTTPS_PROXY.
settings:
  FLEETGRAPH_LOG_FORMAT: json
# The same, from Secrets. For example, FLEETGRAPH_AWS_BROKER_SECRET_KEY: {name: aws, key: secret-key}
secretSettings: {}
# For the files that settings name, such as FLEETGRAPH_OIDC_ISSUERS. Both are as in a pod's spec.
volumes: []
volumeMounts: []

api:
  replicas: 2
  # `serve --workers`. Each process can use one core, and needs memory of its own.
  processes: 1
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  # How many pods a node drain may take at once.
  maxUnavailable: 1
  # A kubernetes.io/tls Secret, with which the pods serve TLS themselves. It is read at start.
  tlsSecret: ""

worker:
  # Without workers, the API's pods take the role `all`, and reconcile too.
  enabled: true
  replicas: 2
  processes: 1
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  maxUnavailable: 1

# The address that pods listen on: "::" in an IPv6 cluster.
host: 0.0.0.0
ports:
  http: 8000
  # Replicas reach each other's agents here. It is the first of `api.processes` ports.
  peer: 8100
  # Prometheus metrics, which the Service leaves out. 0 turns them off.
  metrics: 9100

service:
  type: ClusterIP
  # 0 is 80, or 443 with `api.tlsSecret`.
  port: 0
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  # A kubernetes.io/tls Secret for the host.
  tlsSecret: ""
  # For kubectl through ingress-nginx, which by default takes 1 MB and ends a quiet watch or shell
  # after a minute. Give another controller the same. Null removes one.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 16m
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "14400"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "14400"

# An API pod serves 5 seconds more while it leaves the Service, then drains for up to 10.
terminationGracePeriodSeconds: 45

# The image's user. Set all three to null where the platform assigns them.
runAsUser: 10001
runAsGroup: 10001
fsGroup: 10001

# Node labels over which each Deployment's pods are spread where possible. Nodes must have them all.
spreadOver: [kubernetes.io/hostname]
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
