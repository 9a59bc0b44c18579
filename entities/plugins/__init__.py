"""Cluster plugins."""
