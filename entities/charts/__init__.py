"""Helm charts, and where they come from."""
