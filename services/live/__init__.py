"""Logs and manifests, read from a cluster as the caller. Nothing here is stored or cached."""
