"""The Kubernetes proxy's HTTP side, at `/k8s/ACCOUNT/CLUSTER/...`."""
