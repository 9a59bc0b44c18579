"""The Kubernetes proxy's use case: reaching a cluster as the caller, and recording what it did."""
