"""The Kubernetes proxy: what a request means, and what may pass in either direction."""
