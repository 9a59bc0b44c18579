"""Logs and manifests, read from a cluster as the caller."""
