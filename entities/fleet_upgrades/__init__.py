"""Upgrading many clusters in stages."""
